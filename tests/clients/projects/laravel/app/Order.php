<?php

declare(strict_types=1);

namespace App;

use Illuminate\Database\Eloquent\Relations\HasMany;

class Order extends Model
{
    public function lines(): HasMany
    {
        return $this->hasMany(Line::class);
    }
}
