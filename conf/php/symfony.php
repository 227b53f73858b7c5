<?php
// Names each Symfony page after its route, and times Doctrine's queries. Copy it to src/Pinbad.php: with the default
// autoconfiguration, Symfony and DoctrineBundle find it there. It needs the pinba extension.

namespace App;

use Doctrine\DBAL\Driver;
use Doctrine\DBAL\Driver\Middleware;
use Symfony\Component\EventDispatcher\EventSubscriberInterface;
use Symfony\Component\HttpKernel\Event\RequestEvent;

final class Pinbad implements EventSubscriberInterface, Middleware
{
    public static function getSubscribedEvents(): array
    {
        return ['kernel.request' => ['nameRoute', 31]]; // Just after the router.
    }

    public function nameRoute(RequestEvent $event): void
    {
        if ($event->isMainRequest()) {
            pinba_script_name_set($event->getRequest()->attributes->get('_route', '(no route)'));
        }
    }

    public static function timed(callable $query): Driver\Result
    {
        $timer = pinba_timer_start(['group' => 'db']);
        try {
            return $query();
        } finally {
            pinba_timer_stop($timer);
        }
    }

    public function wrap(Driver $driver): Driver
    {
        return new class ($driver) extends Middleware\AbstractDriverMiddleware {
            public function connect(array $params): Driver\Connection
            {
                return new class (parent::connect($params)) extends Middleware\AbstractConnectionMiddleware {
                    public function query(string $sql): Driver\Result
                    {
                        return Pinbad::timed(fn () => parent::query($sql));
                    }

                    public function prepare(string $sql): Driver\Statement
                    {
                        return new class (parent::prepare($sql)) extends Middleware\AbstractStatementMiddleware {
                            public function execute($params = null): Driver\Result
                            {
                                return Pinbad::timed(fn () => parent::execute($params));
                            }
                        };
                    }
                };
            }
        };
    }
}
