<?php

declare(strict_types=1);

namespace Hearth;

/** A file of the user's, and the name of a function in it. */
final class Entrypoint
{
    public function __construct(
        /** The package's folder, or its one file. */
        public readonly string $code,
        public readonly string $file,
        /** What the user calls that file. A lone file has lost its name on disk. */
        public readonly string $name,
        /** Null for a script. */
        public readonly ?string $function,
    ) {
    }

    /** Composer's folder: the nearest one, from the file's folder up to the package's. */
    public function vendor(): ?string
    {
        for ($folder = dirname($this->file); strlen($folder) >= strlen($this->code); $folder = dirname($folder)) {
            if (is_file("$folder/vendor/autoload.php")) {
                return "$folder/vendor";
            }
        }
        return null;
    }

    public function source(): string
    {
        $source = @file_get_contents($this->file);
        return $source !== false ? $source : throw new Failure("cannot read $this->name");
    }

    /** Runs the file, and returns the function. */
    public function import(): \Closure
    {
        $source = $this->source();
        Web\Input::offerTo($source);
        // Composer may have run it already, as one of `autoload.files`.
        if (!in_array(realpath($this->file), get_included_files(), true)) {
            Scope::runGlobally($this->file, $source);
        }
        if (!is_callable($this->function)) {
            throw new Failure("$this->name defines no function $this->function");
        }
        return ($this->function)(...);
    }

    /** Shortens the paths in an error to the names that the user knows. */
    public function reword(string $error): string
    {
        return strtr($error, [$this->file => $this->name, "$this->code/" => '']);
    }
}
