<?php

declare(strict_types=1);

use Illuminate\Contracts;
use Illuminate\Foundation;
use Symfony\Component\Console\Input\ArgvInput;
use Symfony\Component\Console\Output\ConsoleOutput;

require 'Illuminate/autoload.php';
require 'app/Model.php';
require 'app/Order.php';
require 'app/Line.php';
require 'database/DatabaseSeeder.php';

is_dir('bootstrap/cache') || mkdir('bootstrap/cache', recursive: true);
$app = new Foundation\Application(__DIR__);
$app->singleton(Contracts\Console\Kernel::class, Foundation\Console\Kernel::class);
$app->singleton(Contracts\Debug\ExceptionHandler::class, Foundation\Exceptions\Handler::class);
$app->booted(fn () => require 'routes/console.php');
exit($app->make(Contracts\Console\Kernel::class)->handle(new ArgvInput(), new ConsoleOutput()));
