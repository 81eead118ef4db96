<?php

declare(strict_types=1);

namespace Hearth;

final class Descriptors
{
    private const F_SETFD = 2;
    private const FD_CLOEXEC = 1;
    /** The worker's own, and the copies of them that PHP makes, are all below it. */
    private const END = 16;

    /** PHP has no way of its own to do this, so it happens only where the FFI extension is on. */
    public static function hideFromPrograms(): void
    {
        if (!extension_loaded('ffi')) {
            return;
        }
        try {
            $libc = \FFI::cdef('int fcntl(int, int, ...);');
        } catch (\FFI\Exception) {
            // php.ini forbids it.
            return;
        }
        for ($descriptor = 3; $descriptor < self::END; $descriptor++) {
            $libc->fcntl($descriptor, self::F_SETFD, self::FD_CLOEXEC);
        }
    }

    /** @return array{resource, resource} Connected sockets that never time out. */
    public static function pair(): array
    {
        $pair = stream_socket_pair(STREAM_PF_UNIX, STREAM_SOCK_STREAM, 0)
            ?: throw new Failure('cannot make a pair of sockets');
        foreach ($pair as $socket) {
            stream_set_timeout($socket, -1);
        }
        return $pair;
    }
}
