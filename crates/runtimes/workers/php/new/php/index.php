<?php

declare(strict_types=1);

function handler(array $context): void
{
    $name = $context['request']->getQueryParams()['name'] ?? 'world';
    $context['logger']->info("greeting $name");
    $context['response']->getBody()->write('Hello, ' . htmlspecialchars($name) . "!\n");
}
