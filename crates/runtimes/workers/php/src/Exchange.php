<?php

declare(strict_types=1);

namespace Hearth;

use GuzzleHttp\Psr7\Utils;
use Psr\Http\Message\ResponseInterface;
use Psr\Http\Message\StreamInterface;

/** One request and its reply, as frames. */
final class Exchange
{
    private const WINDOW = 256 * 1024;
    private const MAX_BODY_MIB = 100;

    public readonly string $method;
    /** The path with its query. */
    public readonly string $target;
    /** @var array<string, list<string>> */
    public readonly array $headers;

    private readonly int $started;
    private int $credit = self::WINDOW;
    private bool $isCancelled = false;
    private bool $hasResponded = false;

    public function __construct(private readonly Connection $connection, private readonly Frame $request)
    {
        $this->started = hrtime(true);
        $fields = explode("\n", substr($request->payload, 0, $request->argument));
        [$this->method, $this->target] = $fields;
        $headers = [];
        for ($place = 2; $place < count($fields); $place += 2) {
            $headers[ucwords($fields[$place], '-')][] = $fields[$place + 1];
        }
        $this->headers = $headers;
    }

    /** All of it, or null if there is none. PHP keeps a large one in a temporary file. */
    public function readBody(): ?StreamInterface
    {
        if (!$this->request->more) {
            $bytes = substr($this->request->payload, $this->request->argument);
            return $bytes === '' ? null : Utils::streamFor($bytes);
        }
        $body = Utils::streamFor('');
        $this->grant(self::WINDOW);
        do {
            $frame = $this->connection->receiveFor($this->request->id);
            if ($frame->kind === Frame::CANCEL) {
                throw new Refusal('the request ended before its body did', 400);
            }
            if ($body->write($frame->payload) !== strlen($frame->payload)) {
                throw new Failure("cannot keep the request's body in " . sys_get_temp_dir());
            }
            if ($body->tell() > self::MAX_BODY_MIB << 20) {
                throw new Refusal("the request's body is over " . self::MAX_BODY_MIB . ' MiB', 413);
            }
            if ($frame->more && $frame->payload !== '') {
                $this->grant(strlen($frame->payload));
            }
        } while ($frame->more);
        $body->rewind();
        return $body;
    }

    public function respond(ResponseInterface $response): void
    {
        if ($this->hasResponded) {
            throw new Failure('the function called exit or die while its reply was being sent');
        }
        $body = $response->getBody();
        $size = $body->isSeekable() ? $body->getSize() : null;
        if ($size !== null && $size <= self::WINDOW && $this->method !== 'HEAD') {
            $this->sendHead($response, (string) $body, more: false);
            return;
        }
        if ($size !== null) {
            $response = $response->withHeader('Content-Length', (string) $size);
            $body->rewind();
        }
        $this->sendHead($response, '', more: $this->method !== 'HEAD');
        if ($this->method !== 'HEAD') {
            $this->stream($body);
        }
    }

    public function fail(string $error): void
    {
        $this->connection->send(Frame::failed($this->request->id, $error));
    }

    private function grant(int $bytes): void
    {
        $this->connection->send(new Frame(Frame::CREDIT, $this->request->id, argument: $bytes));
    }

    private function sendHead(ResponseInterface $response, string $body, bool $more): void
    {
        $fields = [];
        foreach ($response->getHeaders() as $name => $values) {
            foreach ($values as $value) {
                if (str_contains("$name$value", "\n")) {
                    throw new Failure("the reply's header $name has a line break in it");
                }
                array_push($fields, $name, $value);
            }
        }
        $head = implode("\n", $fields);
        if (strlen($head) + strlen($body) > Frame::MAX_PAYLOAD) {
            throw new Failure("the reply's headers are too large: " . strlen($head) . ' bytes');
        }
        [$id, $status] = [$this->request->id, $response->getStatusCode()];
        $elapsed = min(intdiv(hrtime(true) - $this->started, 1000) + 1, 0xffffffff);
        $frame = new Frame(Frame::RESPONSE, $id, $head . $body, $more, strlen($head), $status, $elapsed);
        $this->connection->send($frame);
        $this->hasResponded = true;
    }

    private function stream(StreamInterface $body): void
    {
        while (!$body->eof() && $this->waitForCredit()) {
            $chunk = $body->read(min($this->credit, self::WINDOW));
            $this->credit -= strlen($chunk);
            $this->connection->send(new Frame(Frame::DATA, $this->request->id, $chunk, more: true));
        }
        $this->connection->send(new Frame(Frame::DATA, $this->request->id));
    }

    /** False once the caller has gone. */
    private function waitForCredit(): bool
    {
        $id = $this->request->id;
        while (!$this->isCancelled) {
            $frame = $this->credit > 0 ? $this->connection->pollFor($id) : $this->connection->receiveFor($id);
            if ($frame === null) {
                return true;
            }
            $this->credit += $frame->kind === Frame::CREDIT ? $frame->argument : 0;
            $this->isCancelled = $frame->kind === Frame::CANCEL;
        }
        return false;
    }
}
