<?php

declare(strict_types=1);

namespace Hearth\Web;

use Psr\Http\Message\StreamInterface;

// phpcs:disable PSR1.Methods.CamelCapsMethodName -- PHP names a stream wrapper's methods.

/** Makes php://input the request's body. PHP's wrapper can only be replaced whole, so the rest is passed on. */
final class Input
{
    public static ?StreamInterface $body = null;

    /** @var resource|null Set by PHP. */
    public $context;
    /** @var resource */
    private $stream;

    /** Only to a file that names it, since every other php:// stream becomes slower. */
    public static function offerTo(string $source): void
    {
        if (str_contains($source, 'php://input')) {
            self::register();
        }
    }

    public function stream_open(string $url, string $mode): bool
    {
        $isInput = strcasecmp($url, 'php://input') === 0;
        stream_wrapper_restore('php');
        $stream = $isInput ? fopen('php://temp', 'r+b') : fopen($url, $mode);
        self::register();
        if ($stream === false) {
            return false;
        }
        if ($isInput && self::$body !== null) {
            $position = self::$body->tell();
            fwrite($stream, (string) self::$body);
            self::$body->seek($position);
            rewind($stream);
        }
        $this->stream = $stream;
        return true;
    }

    public function stream_read(int $count): string|false
    {
        return fread($this->stream, $count);
    }

    public function stream_write(string $bytes): int
    {
        return (int) fwrite($this->stream, $bytes);
    }

    public function stream_eof(): bool
    {
        return feof($this->stream);
    }

    public function stream_seek(int $offset, int $whence): bool
    {
        return @fseek($this->stream, $offset, $whence) === 0;
    }

    public function stream_tell(): int
    {
        return (int) ftell($this->stream);
    }

    public function stream_stat(): array|false
    {
        return fstat($this->stream);
    }

    public function stream_flush(): bool
    {
        return fflush($this->stream);
    }

    public function stream_truncate(int $size): bool
    {
        return ftruncate($this->stream, $size);
    }

    public function stream_set_option(): bool
    {
        return false;
    }

    /** @return resource */
    public function stream_cast()
    {
        return $this->stream;
    }

    private static function register(): void
    {
        stream_wrapper_unregister('php');
        stream_wrapper_register('php', self::class);
    }
}
