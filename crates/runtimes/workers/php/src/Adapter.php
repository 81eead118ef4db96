<?php

declare(strict_types=1);

namespace Hearth;

use Psr\Http\Message\ResponseInterface;
use Psr\Http\Message\ServerRequestInterface;

/** A loaded function, and the way in which its platform calls it. */
interface Adapter
{
    /** @return class-string<\GuzzleHttp\Psr7\ServerRequest> */
    public function requestClass(): string;

    public function call(ServerRequestInterface $request): ResponseInterface;

    /** The reply to the call in progress, which `exit` has cut short. */
    public function replyAfterExit(): ResponseInterface;
}
