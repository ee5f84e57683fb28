<?php

declare(strict_types=1);

use Illuminate\Database\Migrations\Migration;
use Illuminate\Database\Schema\Blueprint;
use Illuminate\Support\Facades\DB;
use Illuminate\Support\Facades\Schema;

return new class extends Migration {
    public function up(): void
    {
        DB::unprepared(file_get_contents('install.sql'));
        $addKey = function (Blueprint $table): void {
            // The manual's lines go here.
        };
        Schema::create('orders', function (Blueprint $table) use ($addKey): void {
            $addKey($table);
            $table->text('customer');
        });
        Schema::create('lines', function (Blueprint $table) use ($addKey): void {
            $addKey($table);
            $table->foreignId('order_id')->constrained();
        });
    }
};
