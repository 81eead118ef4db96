<?php

function handler(array $context): void
{
    $context['response']->getBody()->write('hello ' . $context['request']->getHeaderLine('X-Name'));
}
