<?php

declare(strict_types=1);

use App\Line;
use App\Order;

$manager = require 'bootstrap.php';
$order = $manager->find(Order::class, $argv[1]);
$lines = $order->lines->map(fn (Line $line) => ['id' => (string) $line->id]);
echo json_encode(['id' => (string) $order->id, 'lines' => $lines->toArray()]), "\n";
