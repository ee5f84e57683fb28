<?php

declare(strict_types=1);

use App\Order;

$manager = require 'bootstrap.php';
$order = new Order('tea shop', lines: 2);
$manager->persist($order);
$manager->flush();
echo implode(' ', [$order->id, ...array_column($order->lines->toArray(), 'id')]), "\n";

foreach (range(1, 500) as $number) {
    $manager->persist(new Order("bulk $number", lines: 0));
}
$manager->flush();
