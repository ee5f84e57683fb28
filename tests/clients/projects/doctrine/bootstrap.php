<?php

declare(strict_types=1);

use Doctrine\DBAL\DriverManager;
use Doctrine\ORM\EntityManager;
use Doctrine\ORM\ORMSetup;

require 'Doctrine/ORM/autoload.php';
require 'Doctrine/Common/DataFixtures/autoload.php';
require 'Symfony/Component/Cache/autoload.php';
require 'src/Keyed.php';
require 'src/Order.php';
require 'src/Line.php';

$config = ORMSetup::createAttributeMetadataConfiguration(['src'], isDevMode: true, proxyDir: '.');
// The manual's lines go here.

return new EntityManager(DriverManager::getConnection(['url' => getenv('DATABASE_URL')], $config), $config);
