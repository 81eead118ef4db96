<?php

declare(strict_types=1);

namespace Hearth\Web;

use Hearth\Refusal;
use Psr\Http\Message\StreamInterface;

/** A form's fields and files, shaped as $_POST and $_FILES. */
final class Form
{
    private const MAX_PARTS = 1000;

    private function __construct(public readonly array $fields, public readonly array $files)
    {
    }

    /** Null if the body is no form. It stays readable. */
    public static function parse(string $contentType, StreamInterface $body): ?self
    {
        $type = strtolower(trim(explode(';', $contentType)[0]));
        if ($type !== 'application/x-www-form-urlencoded' && $type !== 'multipart/form-data') {
            return null;
        }
        $text = (string) $body;
        $body->rewind();
        if ($type === 'multipart/form-data') {
            $boundary = self::parameter('boundary', $contentType) ?? throw new Refusal('the form has no boundary', 400);
            return self::parseParts($text, $boundary);
        }
        parse_str($text, $fields);
        return new self($fields, []);
    }

    private static function parseParts(string $text, string $boundary): self
    {
        $parts = explode("\r\n--$boundary", "\r\n$text", self::MAX_PARTS + 2);
        if (!str_starts_with(array_pop($parts), '--')) {
            throw new Refusal('the form is cut short, or has over ' . self::MAX_PARTS . ' parts', 400);
        }
        [$fields, $files] = [[], []];
        foreach (array_slice($parts, 1) as $part) {
            [$head, $content] = explode("\r\n\r\n", $part, 2) + [1 => ''];
            $disposition = self::header('Content-Disposition', $head);
            $name = self::parameter('name', $disposition) ?? throw new Refusal('a part of the form has no name', 400);
            $filename = self::parameter('filename', $disposition);
            if ($filename === null) {
                $fields[] = [$name, $content];
                continue;
            }
            // The file of `photos[a]` is described in $_FILES['photos']['size']['a'] and so on.
            $stem = substr($name, 0, strcspn($name, '['));
            foreach (Uploads::store($filename, self::header('Content-Type', $head), $content) as $key => $value) {
                $files[] = ["{$stem}[$key]" . substr($name, strlen($stem)), $value];
            }
        }
        return new self(self::nest($fields), self::nest($files));
    }

    /**
     * Has PHP itself read names such as `a[b][]`.
     *
     * @param list<array{string, string|int}> $pairs
     */
    private static function nest(array $pairs): array
    {
        $query = [];
        foreach ($pairs as $place => [$name]) {
            $query[] = rawurlencode($name) . "=$place";
        }
        parse_str(implode('&', $query), $nested);
        array_walk_recursive($nested, static function (mixed &$value) use ($pairs): void {
            $value = $pairs[$value][1];
        });
        return $nested;
    }

    private static function header(string $name, string $head): string
    {
        return preg_match("/^$name:(.*)/mi", $head, $found) ? trim($found[1]) : '';
    }

    private static function parameter(string $name, string $header): ?string
    {
        if (!preg_match("/;\\s*$name=(?|\"((?:\\\\\"|[^\"])*)\"|([^;\\s]+))/i", $header, $found)) {
            return null;
        }
        return str_replace('\\"', '"', $found[1]);
    }
}
