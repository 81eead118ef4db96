<?php

declare(strict_types=1);

namespace Hearth\Kubeless;

use GuzzleHttp\Psr7\ServerRequest;

/** With the usual helpers of Slim 3's request, which Kubeless gives. Slim 3 cannot load beside psr/http-message 2. */
final class Request extends ServerRequest
{
    /** Slim parses JSON as well as forms. */
    public function getParsedBody()
    {
        $parsed = parent::getParsedBody();
        if ($parsed === null && preg_match('~[/+]json$~', $this->getMediaType() ?? '')) {
            $parsed = json_decode((string) $this->getBody(), true);
            return is_array($parsed) ? $parsed : null;
        }
        return $parsed;
    }

    public function getParams(): array
    {
        return array_replace($this->getQueryParams(), (array) $this->getParsedBody());
    }

    public function getParam(string $name, mixed $default = null): mixed
    {
        return $this->getParams()[$name] ?? $default;
    }

    public function getQueryParam(string $name, mixed $default = null): mixed
    {
        return $this->getQueryParams()[$name] ?? $default;
    }

    public function getParsedBodyParam(string $name, mixed $default = null): mixed
    {
        return ((array) $this->getParsedBody())[$name] ?? $default;
    }

    public function getCookieParam(string $name, mixed $default = null): mixed
    {
        return $this->getCookieParams()[$name] ?? $default;
    }

    public function getServerParam(string $name, mixed $default = null): mixed
    {
        return $this->getServerParams()[$name] ?? $default;
    }

    public function getContentType(): ?string
    {
        return $this->getHeader('Content-Type')[0] ?? null;
    }

    public function getMediaType(): ?string
    {
        return strtolower(trim(explode(';', $this->getHeaderLine('Content-Type'))[0])) ?: null;
    }

    public function isMethod(string $method): bool
    {
        return $this->getMethod() === $method;
    }

    public function isGet(): bool
    {
        return $this->isMethod('GET');
    }

    public function isPost(): bool
    {
        return $this->isMethod('POST');
    }
}
