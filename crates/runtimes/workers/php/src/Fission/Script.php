<?php

declare(strict_types=1);

namespace Hearth\Fission;

use GuzzleHttp\Psr7\Response;
use GuzzleHttp\Psr7\ServerRequest;
use Hearth\Adapter;
use Hearth\Entrypoint;
use Hearth\Failure;
use Hearth\Output;
use Hearth\Scope;
use Hearth\Web\Input;
use Psr\Http\Message\ResponseInterface;
use Psr\Http\Message\ServerRequestInterface;
use Psr\Log\LoggerInterface;

/** A file that runs for each request. What it prints is the body. */
final class Script implements Adapter
{
    /** With any of these, a second run in one process may fail, act differently or leak memory. */
    private const LASTING_TOKENS = [
        T_FUNCTION, T_FN, T_CLASS, T_INTERFACE, T_TRAIT, T_ENUM, T_CONST, T_GLOBAL, T_EVAL, T_EXIT,
        T_INCLUDE, T_INCLUDE_ONCE, T_REQUIRE, T_REQUIRE_ONCE,
    ];
    private const LASTING_NAMES = '/\$GLOBALS|\b(define|class_alias|register_shutdown_function|spl_autoload_register'
        . '|set_error_handler|session_start|chdir|putenv)\s*\(/i';

    private readonly string $source;
    private readonly LoggerInterface $logger;
    private readonly ?Isolation $isolation;
    private Output $output;

    public function __construct(private readonly Entrypoint $entrypoint)
    {
        $this->source = $entrypoint->source();
        $this->isolation = $this->leavesTraces() ? new Isolation() : null;
        $this->logger = Log::open();
        Input::offerTo($this->source);
    }

    public function requestClass(): string
    {
        return ServerRequest::class;
    }

    public function call(ServerRequestInterface $request): ResponseInterface
    {
        [$file, $variables] = [$this->entrypoint->file, ['request' => $request, 'logger' => $this->logger]];
        if ($this->isolation !== null) {
            $body = $this->isolation->outputOf(fn () => Scope::runGlobally($file, $this->source, $variables));
            return new Response(body: $body);
        }
        $this->output = new Output(isLogged: false);
        try {
            Scope::run($file, $variables);
        } finally {
            $body = $this->output->finish();
        }
        return new Response(body: $body);
    }

    public function replyAfterExit(): ResponseInterface
    {
        return new Response(body: $this->output->finish());
    }

    /** Also finds a syntax error, without running anything. */
    private function leavesTraces(): bool
    {
        try {
            $tokens = array_column(\PhpToken::tokenize($this->source, TOKEN_PARSE), 'id');
        } catch (\CompileError $error) {
            $place = "in {$this->entrypoint->file} on line {$error->getLine()}";
            throw new Failure("PHP Parse error: {$error->getMessage()} $place");
        }
        return array_intersect_key(array_flip($tokens), array_flip(self::LASTING_TOKENS)) !== []
            || preg_match(self::LASTING_NAMES, $this->source) === 1;
    }
}
