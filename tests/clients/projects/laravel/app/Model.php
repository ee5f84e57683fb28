<?php

declare(strict_types=1);

namespace App;

abstract class Model extends \Illuminate\Database\Eloquent\Model
{
    public $timestamps = false;
    protected $guarded = [];
    // The manual's lines go here.
}
