<?php

declare(strict_types=1);

return [
    'default' => 'pgsql',
    'migrations' => 'migrations',
    'connections' => [
        'pgsql' => ['driver' => 'pgsql', 'url' => env('DATABASE_URL'), 'password' => '', 'schema' => 'public'],
    ],
];
