<?php

use Example\Greeting;
use Psr\Http\Message\ResponseInterface;
use Psr\Http\Message\ServerRequestInterface;
use Psr\Log\LoggerInterface;

require __DIR__ . '/sibling.php';

function handle(array $context): ResponseInterface
{
    ['request' => $request, 'response' => $response, 'logger' => $logger] = $context;
    $response->getBody()->write(text($request, $logger));
    return match ($request->getHeaderLine('event-type')) {
        'json' => $response->withHeader('Content-Type', 'application/json'),
        'header' => $response->withHeader('X-Reply', $request->getHeaderLine('X-Note')),
        'status' => $response->withStatus(418),
        default => $response,
    };
}

function text(ServerRequestInterface $request, LoggerInterface $logger): string
{
    $body = $request->getBody()->getContents();
    return match ($request->getHeaderLine('event-type')) {
        'echo' => $body,
        'greet' => "Grüße, $body ✓",
        'json' => total(json_decode($body)),
        'method' => $request->getMethod(),
        'header' => $request->getHeaderLine('X-Note'),
        'query' => $request->getQueryParams()['q'],
        'path' => $request->getHeaderLine('X-Fission-Params-Id'),
        'status' => 'teapot',
        'throw' => throw new RuntimeException('thrown on purpose'),
        'hang' => sleep(3600),
        'log' => record($logger, $body),
        'file' => file_get_contents($body),
        'variable' => getenv($body),
        'sibling' => SIBLING_TEXT,
        'dependency' => Greeting::TEXT,
    };
}

function total(object $data): string
{
    return json_encode(['name' => $data->name, 'sum' => array_sum($data->numbers)]);
}

function record(LoggerInterface $logger, string $text): string
{
    $logger->info("out $text");
    error_log("err $text");
    return 'logged';
}
