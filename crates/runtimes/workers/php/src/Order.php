<?php

declare(strict_types=1);

namespace Hearth;

/** What a LOAD frame asks for. */
final class Order
{
    /** @param array<string, string> $env */
    public function __construct(
        public readonly string $convention,
        public readonly string $code,
        public readonly string $entrypoint,
        public readonly array $env,
    ) {
    }

    public static function parse(string $json): self
    {
        $fields = json_decode($json, true, flags: JSON_THROW_ON_ERROR);
        return new self($fields['convention'], $fields['code'], trim($fields['entrypoint']), $fields['env']);
    }

    public function setVariables(): void
    {
        foreach ($this->env as $name => $value) {
            putenv("$name=$value");
        }
        $_ENV = getenv();
    }
}
