<?php

declare(strict_types=1);

namespace Hearth;

/** An error whose message says all, so that no stack is shown with it. */
final class Failure extends \RuntimeException
{
}
