<?php
// One request with two queries, through Symfony's kernel and router and Doctrine's DBAL.

use Symfony\Component\EventDispatcher\EventDispatcher;
use Symfony\Component\HttpFoundation\{Request, RequestStack, Response};
use Symfony\Component\HttpKernel\{Controller\ControllerResolver, EventListener\RouterListener, HttpKernel};
use Symfony\Component\Routing\{Matcher\UrlMatcher, RequestContext, Route, RouteCollection};

require 'Symfony/Component/HttpKernel/autoload.php';
require 'Symfony/Component/Routing/autoload.php';
require 'Doctrine/DBAL/autoload.php';
require __DIR__ . '/../../../conf/php/symfony.php';

$configuration = (new Doctrine\DBAL\Configuration())->setMiddlewares([new App\Pinbad()]);
$db = Doctrine\DBAL\DriverManager::getConnection(['driver' => 'pdo_sqlite', 'memory' => true], $configuration);
$controller = fn (int $item) => new Response($db->fetchOne('SELECT 1') + $db->fetchOne('SELECT ?', [$item]));
$routes = new RouteCollection();
$routes->add('cart_item', new Route('/cart/{item}', ['_controller' => $controller]));

$events = new EventDispatcher();
$events->addSubscriber(new App\Pinbad());
$events->addSubscriber(new RouterListener(new UrlMatcher($routes, new RequestContext()), new RequestStack()));
echo (new HttpKernel($events, new ControllerResolver()))->handle(Request::create('/cart/7'))->getContent();
