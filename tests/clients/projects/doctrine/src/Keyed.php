<?php

declare(strict_types=1);

namespace App;

use Doctrine\ORM\Mapping as ORM;

trait Keyed
{
    // The manual's lines go here.
}
