<?php

declare(strict_types=1);

namespace Database\Seeders;

use App\Order;
use Illuminate\Database\Seeder;

class DatabaseSeeder extends Seeder
{
    public function run(): void
    {
        Order::create(['customer' => 'seed'])->lines()->create();
    }
}
