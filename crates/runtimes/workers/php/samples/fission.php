<?php

namespace Hearth\Samples;

use Monolog\Handler\StreamHandler;

function handler(array $context): void
{
    $context['response']->getBody()->write('hello ' . $context['request']->getHeaderLine('X-Name'));
    $context['logger']->withName('sample')->setHandlers([new StreamHandler('php://memory')])->info('hello', ['a' => 1]);
}
