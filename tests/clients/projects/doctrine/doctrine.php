<?php

declare(strict_types=1);

use Doctrine\ORM\Tools\Console\ConsoleRunner;
use Doctrine\ORM\Tools\Console\EntityManagerProvider\SingleManagerProvider;

$manager = require 'bootstrap.php';
ConsoleRunner::run(new SingleManagerProvider($manager));
