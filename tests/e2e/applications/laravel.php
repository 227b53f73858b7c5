<?php
// One request with two queries, through Laravel's router and database.

use Illuminate\{Container\Container, Database\Capsule\Manager, Events\Dispatcher, Http\Request, Routing\Router};

foreach (['Routing', 'Database', 'Events'] as $component) {
    require "Illuminate/$component/autoload.php";
}
$events = new Dispatcher(new Container());
Illuminate\Support\Facades\Event::swap($events);
require __DIR__ . '/../../../conf/php/laravel.php';

$manager = new Manager();
$manager->addConnection(['driver' => 'sqlite', 'database' => ':memory:']);
$manager->setEventDispatcher($events);
$db = $manager->getConnection();
$router = new Router($events);
$router->get('/cart/{item}', fn ($item) => $db->selectOne('SELECT 1 n')->n + $db->selectOne('SELECT ? n', [$item])->n);
echo $router->dispatch(Request::create('/cart/7'))->getContent();
