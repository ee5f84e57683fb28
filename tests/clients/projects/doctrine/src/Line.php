<?php

declare(strict_types=1);

namespace App;

use Doctrine\ORM\Mapping as ORM;

#[ORM\Entity, ORM\Table('lines')]
class Line
{
    use Keyed;

    #[ORM\ManyToOne(inversedBy: 'lines'), ORM\JoinColumn(nullable: false)]
    public Order $order;

    public function __construct(Order $order)
    {
        $this->order = $order;
    }
}
