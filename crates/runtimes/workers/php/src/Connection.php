<?php

declare(strict_types=1);

namespace Hearth;

/** Frames and tickets. The process ends when hearth closes the socket. */
final class Connection
{
    private const READ_BYTES = 64 * 1024;

    private int $offset = 0;
    /** @var array<int, Frame> Frames for later requests, which came while an earlier one waited for its own. */
    private array $deferred = [];

    /**
     * @param resource $socket
     * @param resource $tickets
     * @param string $received What an earlier process read from the socket and did not use.
     */
    public function __construct(private $socket, private $tickets, private string $received = '')
    {
        stream_set_blocking($socket, true);
        stream_set_timeout($socket, -1);
        stream_set_read_buffer($tickets, 0);
    }

    public static function inherit(string $received): self
    {
        $connection = new self(fopen('php://fd/3', 'r+b'), fopen('php://fd/4', 'rb'), $received);
        Descriptors::hideFromPrograms();
        return $connection;
    }

    public function send(Frame $frame): void
    {
        $bytes = $frame->encode();
        if (@fwrite($this->socket, $bytes) !== strlen($bytes)) {
            Ending::quit();
        }
    }

    public function receive(): Frame
    {
        return array_shift($this->deferred) ?? $this->read();
    }

    public function receiveFor(int $id): Frame
    {
        do {
            $frame = $this->takeDeferred($id) ?? $this->readFor($id);
        } while ($frame === null);
        return $frame;
    }

    /** Null if nothing has come for that request. */
    public function pollFor(int $id): ?Frame
    {
        $frame = $this->takeDeferred($id);
        while ($frame === null && $this->hasInput()) {
            $frame = $this->readFor($id);
        }
        return $frame;
    }

    public function hasUnused(): bool
    {
        return $this->deferred !== [] || $this->offset < strlen($this->received);
    }

    public function takeTicket(): bool
    {
        return strlen((string) fread($this->tickets, 1)) === 1;
    }

    public function unused(): string
    {
        $deferred = array_map(static fn (Frame $frame): string => $frame->encode(), $this->deferred);
        return implode($deferred) . substr($this->received, $this->offset);
    }

    private function takeDeferred(int $id): ?Frame
    {
        foreach ($this->deferred as $place => $frame) {
            if ($frame->id === $id) {
                unset($this->deferred[$place]);
                return $frame;
            }
        }
        return null;
    }

    private function readFor(int $id): ?Frame
    {
        $frame = $this->read();
        if ($frame->id === $id) {
            return $frame;
        }
        $this->deferred[] = $frame;
        return null;
    }

    private function hasInput(): bool
    {
        [$readable, $none] = [[$this->socket], null];
        return $this->offset < strlen($this->received) || @stream_select($readable, $none, $none, 0) === 1;
    }

    private function read(): Frame
    {
        while (($frame = Frame::decode($this->received, $this->offset)) === null) {
            // Unlike fread, this is one system call.
            $bytes = stream_socket_recvfrom($this->socket, self::READ_BYTES);
            if ($bytes === '' || ($bytes === false && feof($this->socket))) {
                Ending::quit();
            }
            $this->received = substr($this->received, $this->offset) . $bytes;
            $this->offset = 0;
        }
        $this->offset += Frame::HEADER_BYTES + strlen($frame->payload);
        return $frame;
    }
}
