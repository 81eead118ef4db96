<?php

declare(strict_types=1);

namespace Hearth;

/** Runs sample functions, so that a real one finds every class compiled and every page of memory in place. */
final class Rehearsal
{
    private const ENTRYPOINTS = [
        'fission' => ['script.php', 'fission.php::Hearth\Samples\handler'],
        'kubeless' => ['kubeless.Hearth\Samples\handler'],
    ];
    private const GET = "GET\n/sample?name=a\nhost\nlocalhost:80\nx-name\na\ncookie\na=b";
    private const POST = "POST\n/\nhost\nlocalhost\ncontent-type\n";
    /** Each head, with its body. The likeliest comes last. */
    private const REQUESTS = [
        self::POST . 'application/json' => '{"name": "a"}',
        self::POST . 'application/x-www-form-urlencoded' => 'name=a',
        self::GET => '',
    ];

    public static function run(Convention $convention, Libraries $libraries): void
    {
        $folder = getcwd();
        foreach (self::ENTRYPOINTS[$convention->value] as $entrypoint) {
            self::play(new Worker($convention, $libraries), $convention, $entrypoint);
        }
        if ($folder !== false) {
            chdir($folder);
        }
        gc_collect_cycles();
    }

    private static function play(Worker $worker, Convention $convention, string $entrypoint): void
    {
        [$hearth, $frames] = Descriptors::pair();
        [$issuer, $tickets] = Descriptors::pair();
        $code = dirname(__DIR__) . '/samples';
        $order = ['convention' => $convention->value, 'code' => $code, 'entrypoint' => $entrypoint, 'env' => []];
        fwrite($hearth, (new Frame(Frame::LOAD, 0, json_encode($order)))->encode());
        foreach (self::REQUESTS as $head => $body) {
            fwrite($issuer, "\0");
            fwrite($hearth, (new Frame(Frame::REQUEST, 1, $head . $body, argument: strlen($head)))->encode());
        }
        $worker->rehearse(new Connection($frames, $tickets), count(self::REQUESTS));
        self::check(fread($hearth, 8192));
    }

    private static function check(string $replies): void
    {
        $offset = 0;
        while (($frame = Frame::decode($replies, $offset)) !== null) {
            if ($frame->kind === Frame::FAILED) {
                error_log("hearth's rehearsal failed: $frame->payload");
            }
            $offset += Frame::HEADER_BYTES + strlen($frame->payload);
        }
    }
}
