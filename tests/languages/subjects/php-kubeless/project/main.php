<?php

use Example\Greeting;

require 'vendor/autoload.php';
require 'sibling.php';

function handle($event, $context)
{
    [$data, $request, $response] = [$event->data, $event->extensions->request, $event->extensions->response];
    switch ($event->{'event-type'}) {
        case 'echo':
            return $data;
        case 'greet':
            return "Grüße, $data ✓";
        case 'json':
            $event->extensions->response = $response->withHeader('Content-Type', 'application/json');
            return json_encode(['name' => $data->name, 'sum' => array_sum($data->numbers)]);
        case 'method':
            return $request->getMethod();
        case 'header':
            $event->extensions->response = $response->withHeader('X-Reply', $request->getHeaderLine('X-Note'));
            return $request->getHeaderLine('X-Note');
        case 'query':
            return $request->getQueryParam('q');
        case 'path':
            return basename($request->getUri()->getPath());
        case 'status':
            $event->extensions->response = $response->withStatus(418);
            return 'teapot';
        case 'throw':
            throw new RuntimeException('thrown on purpose');
        case 'hang':
            return sleep(3600);
        case 'log':
            echo "out $data\n";
            error_log("err $data");
            return 'logged';
        case 'file':
            return file_get_contents($data);
        case 'variable':
            return $_ENV[$data];
        case 'sibling':
            return SIBLING_TEXT;
        case 'dependency':
            return Greeting::TEXT;
    }
}
