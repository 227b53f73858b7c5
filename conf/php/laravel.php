<?php
// Names each Laravel page after its route, and times its queries. Require it in AppServiceProvider::boot().

use Illuminate\Database\Events\QueryExecuted;
use Illuminate\Routing\Events\RouteMatched;
use Illuminate\Support\Facades\Event;

if (extension_loaded('pinba')) {
    Event::listen(fn (RouteMatched $match) => pinba_script_name_set('/' . ltrim($match->route->uri(), '/')));
    Event::listen(function (QueryExecuted $query): void {
        pinba_timer_add(['group' => 'db', 'server' => $query->connectionName], $query->time / 1000);
    });
}
