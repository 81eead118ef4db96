<?php

declare(strict_types=1);

namespace Hearth\Kubeless;

use Hearth\Adapter;
use Hearth\Entrypoint;
use Hearth\Failure;
use Hearth\Order;
use Hearth\Output;
use Psr\Http\Message\ResponseInterface;
use Psr\Http\Message\ServerRequestInterface;

/** A function of `$event` and `$context`, beside Kubeless's own two paths. */
final class Handler implements Adapter
{
    private const DEFAULT_TIMEOUT = 180;

    private readonly \Closure $function;
    private readonly \stdClass $context;
    private readonly Metrics $metrics;
    private \stdClass $extensions;
    private Output $output;

    public function __construct(Entrypoint $entrypoint)
    {
        $this->function = $entrypoint->import();
        $this->metrics = new Metrics();
        $this->context = (object) [
            'function-name' => $entrypoint->function,
            'timeout' => getenv('FUNC_TIMEOUT') ?: self::DEFAULT_TIMEOUT,
            'runtime' => getenv('FUNC_RUNTIME'),
            'memory-limit' => getenv('FUNC_MEMORY_LIMIT'),
        ];
    }

    public static function locate(Order $order): Entrypoint
    {
        if (!preg_match('/^(.+)\.([^.]+)$/', $order->entrypoint, $parts)) {
            throw new Failure("the handler '$order->entrypoint' must be module.function, as in hello.greet");
        }
        $name = "$parts[1].php";
        $file = realpath("$order->code/$name") ?: throw new Failure("the function has no file $name");
        return new Entrypoint(realpath($order->code), $file, $name, $parts[2]);
    }

    public function requestClass(): string
    {
        return Request::class;
    }

    public function call(ServerRequestInterface $request): ResponseInterface
    {
        return match ($request->getMethod() === 'GET' ? $request->getUri()->getPath() : null) {
            '/healthz' => new Response(body: 'OK'),
            '/metrics' => new Response(200, ['Content-Type' => Metrics::CONTENT_TYPE], $this->metrics->text()),
            default => $this->callFunction($request),
        };
    }

    public function replyAfterExit(): ResponseInterface
    {
        return self::reply($this->extensions->response, $this->output->finish());
    }

    private function callFunction(ServerRequestInterface $request): ResponseInterface
    {
        $this->extensions = (object) ['request' => $request, 'response' => new Response()];
        $event = (object) [
            'data' => self::data($request),
            'event-type' => $request->getHeader('event-type')[0] ?? null,
            'event-id' => $request->getHeader('event-id')[0] ?? null,
            'event-time' => $request->getHeader('event-time')[0] ?? null,
            'event-namespace' => $request->getHeader('event-namespace')[0] ?? null,
            'extensions' => $this->extensions,
        ];
        [$started, $response] = [hrtime(true), null];
        $this->output = new Output(isLogged: true);
        try {
            $result = ($this->function)($event, clone $this->context);
            return $response = self::reply($this->extensions->response, $result);
        } finally {
            $this->output->finish();
            $this->metrics->add($request->getMethod(), (hrtime(true) - $started) / 1e9, hasFailed: $response === null);
        }
    }

    private static function data(ServerRequestInterface $request): mixed
    {
        $text = (string) $request->getBody();
        $request->getBody()->rewind();
        if ($request->getHeaderLine('Content-Type') !== 'application/json') {
            return $text;
        }
        $data = json_decode($text);
        if ($text !== '' && json_last_error() !== JSON_ERROR_NONE) {
            error_log("the event's data is null, since the body is not JSON: " . json_last_error_msg());
        }
        return $data;
    }

    private static function reply(ResponseInterface $response, mixed $result): ResponseInterface
    {
        if ($result instanceof ResponseInterface) {
            return $result;
        }
        if (is_array($result) || (is_object($result) && !$result instanceof \Stringable)) {
            $result = json_encode($result, JSON_THROW_ON_ERROR);
            if (!$response->hasHeader('Content-Type')) {
                $response = $response->withHeader('Content-Type', 'application/json');
            }
        }
        if (($text = (string) $result) !== '') {
            $response->getBody()->write($text);
        }
        return $response;
    }
}
