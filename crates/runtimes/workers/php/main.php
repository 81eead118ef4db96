<?php

/** Usage: main.php LIBRARIES [--kubeless] [--warm] */

declare(strict_types=1);

namespace Hearth;

spl_autoload_register(static function (string $class): void {
    if (str_starts_with($class, 'Hearth\\')) {
        require __DIR__ . '/src/' . strtr(substr($class, strlen('Hearth\\')), '\\', '/') . '.php';
    }
});
require __DIR__ . '/src/Web/functions.php';

(static function (array $arguments): void {
    Diagnostics::sendToLog();
    $convention = in_array('--kubeless', $arguments, true) ? Convention::Kubeless : Convention::Fission;
    $worker = new Worker($convention, new Libraries($arguments[1]));
    Supervisor::run($worker, in_array('--warm', $arguments, true));
})($_SERVER['argv']);
