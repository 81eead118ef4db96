<?php

declare(strict_types=1);

namespace Hearth;

/** Collects what one call prints. */
final class Output
{
    private string $text = '';
    private readonly int $level;

    /** @param bool $isLogged Whether it also goes to the log, as it is printed. */
    public function __construct(bool $isLogged)
    {
        $this->level = ob_get_level();
        ob_start(function (string $chunk, int $phase) use ($isLogged): string {
            if (!($phase & PHP_OUTPUT_HANDLER_CLEAN)) {
                $this->text .= $chunk;
            }
            return $isLogged ? $chunk : '';
        }, $isLogged ? 1 : 0);
    }

    /** Also ends the buffers that the function left open. */
    public function finish(): string
    {
        for ($open = ob_get_level() - $this->level; $open > 0; $open--) {
            ob_end_flush();
        }
        return $this->text;
    }
}
