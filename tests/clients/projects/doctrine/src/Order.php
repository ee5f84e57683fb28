<?php

declare(strict_types=1);

namespace App;

use Doctrine\Common\Collections\ArrayCollection;
use Doctrine\Common\Collections\Collection;
use Doctrine\ORM\Mapping as ORM;

#[ORM\Entity, ORM\Table('orders')]
class Order
{
    use Keyed;

    #[ORM\OneToMany(targetEntity: Line::class, mappedBy: 'order', cascade: ['persist'])]
    public Collection $lines;

    #[ORM\Column(type: 'text')]
    public string $customer;

    public function __construct(string $customer, int $lines)
    {
        $this->customer = $customer;
        $this->lines = new ArrayCollection();
        while ($this->lines->count() < $lines) {
            $this->lines->add(new Line($this));
        }
    }
}
