<?php

declare(strict_types=1);

namespace Hearth\Fission;

use GuzzleHttp\Psr7\Response;
use GuzzleHttp\Psr7\ServerRequest;
use Hearth\Adapter;
use Hearth\Output;
use Psr\Http\Message\ResponseInterface;
use Psr\Http\Message\ServerRequestInterface;
use Psr\Log\LoggerInterface;

/** A function that is given `request`, `response` and `logger` in one array. */
final class Handler implements Adapter
{
    private readonly LoggerInterface $logger;
    private ResponseInterface $response;
    private Output $output;
    private bool $hasWarned = false;

    public function __construct(private readonly \Closure $function)
    {
        $this->logger = Log::open();
    }

    public function requestClass(): string
    {
        return ServerRequest::class;
    }

    public function call(ServerRequestInterface $request): ResponseInterface
    {
        $this->response = new Response();
        $this->output = new Output(isLogged: true);
        $context = ['request' => $request, 'response' => $this->response, 'logger' => $this->logger];
        try {
            $result = ($this->function)($context);
        } finally {
            $this->output->finish();
        }
        if (is_string($result) || is_array($result)) {
            $this->warnIfEmpty();
        }
        // A response cannot be changed, so one with another status or header has to be returned.
        return $result instanceof ResponseInterface ? $result : $this->response;
    }

    public function replyAfterExit(): ResponseInterface
    {
        $this->response->getBody()->write($this->output->finish());
        return $this->response;
    }

    private function warnIfEmpty(): void
    {
        if (!$this->hasWarned && $this->response->getBody()->getSize() === 0) {
            $this->hasWarned = true;
            fwrite(STDERR, "hearth: the function's result is not sent; write it to \$context['response']->getBody()\n");
        }
    }
}
