<?php

declare(strict_types=1);

use App\Order;
use Doctrine\Common\DataFixtures\Executor\ORMExecutor;
use Doctrine\Common\DataFixtures\FixtureInterface;
use Doctrine\Common\DataFixtures\Purger\ORMPurger;
use Doctrine\Persistence\ObjectManager;

$manager = require 'bootstrap.php';
$fixture = new class implements FixtureInterface {
    public function load(ObjectManager $manager): void
    {
        $manager->persist(new Order('seed', lines: 1));
        $manager->flush();
    }
};
(new ORMExecutor($manager, new ORMPurger()))->execute([$fixture]);
