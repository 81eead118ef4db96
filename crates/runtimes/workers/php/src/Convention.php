<?php

declare(strict_types=1);

namespace Hearth;

enum Convention: string
{
    case Fission = 'fission';
    case Kubeless = 'kubeless';

    /** As `Exchange` spells it. */
    public function idHeader(): string
    {
        return $this === self::Fission ? 'X-Fission-Request-Id' : 'X-Request-Id';
    }

    /** Finds the function's file, and runs none of it. */
    public function locate(Order $order): Entrypoint
    {
        return match ($this) {
            self::Fission => Fission\Loader::locate($order),
            self::Kubeless => Kubeless\Handler::locate($order),
        };
    }

    public function load(Entrypoint $entrypoint): Adapter
    {
        return match ($this) {
            self::Fission => Fission\Loader::load($entrypoint),
            self::Kubeless => new Kubeless\Handler($entrypoint),
        };
    }
}
