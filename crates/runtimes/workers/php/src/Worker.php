<?php

declare(strict_types=1);

namespace Hearth;

use GuzzleHttp\Psr7\Response;
use Psr\Http\Message\ResponseInterface;

/** Loads one function, and answers its requests one at a time. */
final class Worker
{
    private const ONE_AT_A_TIME = 1;

    private Connection $connection;
    /** @var resource */
    private $supervisor;
    private Order $order;
    private ?Entrypoint $entrypoint = null;
    private ?Adapter $adapter = null;
    private ?Exchange $exchange = null;
    private bool $hasSentLoaded = false;

    public function __construct(private readonly Convention $convention, private readonly Libraries $libraries)
    {
    }

    /** @param resource $supervisor */
    public function start($supervisor, bool $rehearses): never
    {
        $this->open($supervisor, '');
        if ($rehearses) {
            Rehearsal::run($this->convention, $this->libraries);
        }
        $this->connection->send(new Frame(Frame::READY));
        $this->serve(Order::parse($this->connection->receive()->payload));
    }

    /** @param resource $supervisor */
    public function resume($supervisor, Handover $handover): never
    {
        $this->open($supervisor, $handover->received);
        $this->hasSentLoaded = $handover->isLoaded;
        $this->serve($handover->order);
    }

    /** Tells hearth why no function can run here. */
    public function refuse(string $reason): never
    {
        $this->connection = Connection::inherit('');
        $this->connection->send(new Frame(Frame::READY));
        $this->connection->receive();
        $this->failToLoad($reason);
    }

    /** Does what `start` does after READY, for so many requests. */
    public function rehearse(Connection $connection, int $requests): void
    {
        $this->connection = $connection;
        $this->load(Order::parse($connection->receive()->payload));
        for (; $requests > 0; $requests--) {
            $this->answerNext();
        }
    }

    /** @param resource $supervisor */
    private function open($supervisor, string $received): void
    {
        $this->supervisor = $supervisor;
        Marks::open();
        $this->connection = Connection::inherit($received);
        Ending::handleWith($this->end(...));
    }

    private function serve(Order $order): never
    {
        try {
            $this->load($order);
        } catch (\Throwable $error) {
            $this->failToLoad(Diagnostics::describe($error));
        }
        while (true) {
            $this->answerNext();
        }
    }

    private function load(Order $order): void
    {
        $this->order = $order;
        if ($order->convention !== $this->convention->value) {
            throw new Failure("this worker is for {$this->convention->value} functions, not $order->convention");
        }
        $order->setVariables();
        $this->entrypoint = $this->convention->locate($order);
        if ($this->entrypoint->file !== $this->entrypoint->code) {
            chdir($this->entrypoint->code);
        }
        Web\Globals::describeScript($this->entrypoint);
        if (($vendor = $this->entrypoint->vendor()) !== null) {
            if (!$this->libraries->giveWayTo($vendor)) {
                $this->handOver();
                // Nothing of the function has run, so there is nothing to shut down, and a request is waiting.
                posix_kill(getmypid(), SIGKILL);
            }
            Scope::run("$vendor/autoload.php", []);
        }
        $this->adapter = $this->convention->load($this->entrypoint);
        Web\Globals::keepAdditions();
        if (!$this->hasSentLoaded) {
            $this->connection->send(new Frame(Frame::LOADED, argument: self::ONE_AT_A_TIME));
            $this->hasSentLoaded = true;
        }
    }

    private function failToLoad(string $error): never
    {
        $error = $this->entrypoint?->reword($error) ?? $error;
        if ($this->hasSentLoaded) {
            error_log("the function did not load again: $error");
        } else {
            $this->connection->send(Frame::failed(0, $error));
        }
        Ending::quit();
    }

    private function answerNext(): void
    {
        // Otherwise the next request's mark ends the last one's, which saves a busy worker half its writes.
        if (!$this->connection->hasUnused()) {
            Marks::announce('');
        }
        $frame = $this->connection->receive();
        if ($frame->kind !== Frame::REQUEST) {
            return;
        }
        if (!$this->connection->takeTicket()) {
            $this->connection->send(new Frame(Frame::SKIPPED, $frame->id));
            return;
        }
        $this->exchange = new Exchange($this->connection, $frame);
        Marks::announce($this->exchange->headers[$this->convention->idHeader()][0] ?? '');
        $this->conclude($this->call(...));
    }

    private function call(): ResponseInterface
    {
        Web\Headers::reset();
        try {
            $request = Web\Requests::read($this->exchange, $this->adapter->requestClass());
        } catch (Refusal $refusal) {
            return new Response($refusal->getCode(), ['Content-Type' => 'text/plain'], $refusal->getMessage());
        }
        return $this->adapter->call($request);
    }

    /** Ends the request in progress with what `$reply` returns or throws. */
    private function conclude(\Closure $reply): void
    {
        try {
            $this->exchange->respond(Web\Headers::addTo($reply()));
        } catch (\Throwable $error) {
            $this->exchange->fail($this->entrypoint->reword(Diagnostics::describe($error)));
        }
        $this->exchange = null;
        Web\Uploads::remove();
    }

    private function end(?string $fatalError): void
    {
        if ($this->adapter === null) {
            $this->failToLoad($fatalError ?? 'the function called exit or die while its file was being loaded');
        }
        if ($this->exchange !== null) {
            $this->conclude(
                $fatalError === null ? $this->adapter->replyAfterExit(...) : fn () => throw new Failure($fatalError)
            );
        }
        $this->handOver();
    }

    private function handOver(): void
    {
        Marks::announce('');
        (new Handover($this->order, $this->hasSentLoaded, $this->connection->unused()))->leave($this->supervisor);
    }
}
