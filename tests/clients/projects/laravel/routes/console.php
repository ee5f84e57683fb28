<?php

declare(strict_types=1);

use App\Order;
use Illuminate\Support\Facades\Artisan;

Artisan::command('insert', function (): void {
    $order = Order::create(['customer' => 'tea shop']);
    $lines = $order->lines()->createMany([[], []]);
    $this->line(implode(' ', [$order->id, ...$lines->modelKeys()]));
    Order::insert(array_map(fn (int $number) => ['customer' => "bulk $number"], range(1, 500)));
});

Artisan::command('show {id}', function (string $id): void {
    $this->line(Order::with('lines')->findOrFail($id)->toJson());
});
