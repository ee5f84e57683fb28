<?php

// Counts a visit in a table with a serial key, adds an order, and prints whose order the key that
// Doctrine and PDO report for it leads to.

declare(strict_types=1);

use App\Order;

$manager = require 'bootstrap.php';
$connection = $manager->getConnection();
$connection->executeStatement('INSERT INTO visits DEFAULT VALUES');
$order = new Order('new', lines: 0);
$manager->persist($order);
$manager->flush();
foreach ([$order->id, $connection->getNativeConnection()->lastInsertId()] as $id) {
    echo $connection->fetchOne('SELECT customer FROM orders WHERE id = ?', [$id]), "\n";
}
