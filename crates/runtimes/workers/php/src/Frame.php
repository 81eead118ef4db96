<?php

declare(strict_types=1);

namespace Hearth;

final class Frame
{
    public const READY = 1;
    public const LOAD = 2;
    public const LOADED = 3;
    public const FAILED = 4;
    public const REQUEST = 5;
    public const RESPONSE = 6;
    public const DATA = 7;
    public const CREDIT = 8;
    public const CANCEL = 9;
    public const SKIPPED = 10;

    public const HEADER_BYTES = 20;
    public const MAX_PAYLOAD = 1024 * 1024;

    public function __construct(
        public readonly int $kind,
        public readonly int $id = 0,
        public readonly string $payload = '',
        public readonly bool $more = false,
        public readonly int $argument = 0,
        public readonly int $status = 0,
        public readonly int $elapsed = 0,
    ) {
    }

    public static function failed(int $id, string $text): self
    {
        return new self(self::FAILED, $id, substr($text, 0, self::MAX_PAYLOAD));
    }

    /** The frame that starts at `$offset`, or null if some of it has yet to come. */
    public static function decode(string $bytes, int $offset): ?self
    {
        $available = strlen($bytes) - $offset - self::HEADER_BYTES;
        if ($available < 0) {
            return null;
        }
        $header = unpack('Vlength/Vid/Ckind/Cmore/x2/Vargument', $bytes, $offset);
        if ($available < $header['length']) {
            return null;
        }
        $payload = substr($bytes, $offset + self::HEADER_BYTES, $header['length']);
        return new self($header['kind'], $header['id'], $payload, $header['more'] === 1, $header['argument']);
    }

    public function encode(): string
    {
        $length = strlen($this->payload);
        $more = (int) $this->more;
        return pack('VVCCvVV', $length, $this->id, $this->kind, $more, $this->status, $this->argument, $this->elapsed)
            . $this->payload;
    }
}
