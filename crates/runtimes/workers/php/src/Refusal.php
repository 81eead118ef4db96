<?php

declare(strict_types=1);

namespace Hearth;

/** A request that cannot be given to the function. Its code is the reply's status. */
final class Refusal extends \RuntimeException
{
}
