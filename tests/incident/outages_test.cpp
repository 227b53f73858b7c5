// Outages as they come on real sites: each is one row, which stays true.
#include "incident/shop.h"

namespace pinbad::catalog {
namespace {

using namespace std::chrono_literals;
using Catch::Contains;

// Its duration is in seconds.
constexpr std::string_view kStory =
    "kind, scope, severity, TIME(started), UNIX_TIMESTAMP(ended) - UNIX_TIMESTAMP(started)";

// 20 requests a second.
struct BusyShop : Shop {
  BusyShop() { requests_in_step = 200; }
};

}  // namespace

TEST_CASE_METHOD(BusyShop, "lost traffic is one drop, and its return is no flood") {
  play(30);
  play(18, [this](Request& request) {
    if (!one_in(10)) vanish(request);
  });
  play(60);
  CHECK(rows(kStory) == Rows{"drop|all|critical|00:05:00|180"});
  CHECK(rows("ROUND(impact, -2), end_reason, state") == Rows{"3200|recovered|ended"});
  CHECK_THAT(rows("summary").at(0), Contains("20 a second expected"));
}

TEST_CASE_METHOD(BusyShop, "a host that was replaced earlier is not blamed for lost traffic") {
  const auto rename = [](Request& request) {
    if (request.host == "web1") request.host = "web3";
  };
  play(30);
  play(25, rename);
  play(18, [&](Request& request) { one_in(4) ? rename(request) : vanish(request); });
  CHECK(rows("kind, scope") == Rows{"drop|all"});
}

TEST_CASE_METHOD(BusyShop, "a few test requests, and then real traffic, are no flood") {
  requests_in_step = 1;
  for (int i = 0; i < 8; ++i) {
    play(1);
    play(4, vanish);
  }
  requests_in_step = 200;
  play(60);
  CHECK(rows("summary").empty());
}

TEST_CASE_METHOD(BusyShop, "a lock is one row with the database, its whole time and its whole count") {
  const auto without_application = [](Request& request, std::uint32_t status, float seconds) {
    request = {.script = request.script, .time = seconds, .host = request.host, .status = status};
  };
  play(30);
  play(6, vanish);
  play(9, [&](Request& request) { without_application(request, 504, 60); });
  play(1, [stuck = 12](Request& request) mutable {
    if (stuck-- > 0) request.timers.front() = {{{"db", "orders"}}, 150};
  });
  requests_in_step = 700;
  play(2);
  requests_in_step = 200;
  play(40);
  CHECK(rows(kStory) == Rows{"errors|all|critical|00:05:00|150"});
  CHECK(rows("impact, timer") == Rows{"1800|db=orders"});
  CHECK(query("SELECT DISTINCT kind FROM incident_effects WHERE kind IN ('errors', 'silence') ORDER BY 1") ==
        Rows{"errors", "silence"});
}

TEST_CASE_METHOD(BusyShop, "a minute's hang is one critical row, though its requests all end at once") {
  play(30);
  play(6, vanish);
  requests_in_step = 1400;
  play(1, [left = 1400](Request& request) mutable {
    request.time += std::max(0.05F * static_cast<float>(--left - 200), 0.0F);
  });
  requests_in_step = 200;
  play(30);
  CHECK(rows("kind, scope, severity, TIME(started), state") == Rows{"slower|all|critical|00:05:00|ended"});
}

TEST_CASE_METHOD(BusyShop, "the backlogs of several hangs do not add up to a slowdown of a thin page") {
  std::mt19937 random(1);
  std::lognormal_distribution<float> spread(0, 0.3F);
  const auto play_with_search = [&](int steps, int searches, float seconds) {
    for (; steps > 0; --steps) {
      for (int i = 0; i < searches; ++i)
        send(Request{.script = "/search", .time = seconds * spread(random)}.datagram());
      play(1);
    }
  };
  play_with_search(30, 8, 0.02F);
  for (int hang = 0; hang < 3; ++hang) {
    play(6, [this](Request& request) {
      if (!one_in(4)) vanish(request);
    });
    play_with_search(2, 25, 0.2F);
    play_with_search(35, 8, 0.026F);
  }
  CHECK(rows("kind, scope") == Rows(3, "drop|all"));
}

TEST_CASE_METHOD(BusyShop, "a timer around the slow one is not blamed") {
  const auto play_behind_proxy = [this](int steps, float ratio) {
    play(steps, [=, this](Request& request) {
      if (request.script == "/cart") request.timers.front().value *= ratio;
      request.time = request.timers.front().value + 0.1F;
      request.timers.push_back({{{"group", "upstream"}}, request.time});
      send(request.datagram());
      vanish(request);
    });
  };
  play_behind_proxy(30, 1);
  play_behind_proxy(20, 30);
  CHECK(rows("scope, timer") == Rows{"script_name=/cart|db=orders"});
}

TEST_CASE_METHOD(Shop, "a job's slow requests do not make two stalls a slowdown, and hide none") {
  const bool lasts = GENERATE(false, true);
  play(70);
  for (int step = 0; step < 8; ++step) {
    const float ratio = lasts || step == 0 || step == 2 ? 6 : 1;
    for (int i = 0; i < 8; ++i) send(Request{.script = "/cron", .time = 0.5F * ratio, .host = "web1"}.datagram());
    play(1, [&](Request& request) {
      request.time *= ratio;
      request.timers.front().value *= ratio;
    });
  }
  play(20);
  CHECK(rows("kind, scope") == (lasts ? Rows{"slower|all"} : Rows()));
}

TEST_CASE_METHOD(BusyShop, "an earlier stall does not date a slowdown") {
  const auto slow = [](Request& request) { request.timers.front().value *= 20; };
  play(30);
  play(2, slow);
  play(12);
  play(40, slow);
  CHECK(rows("TIME(started)") == Rows{"00:07:20"});
}

TEST_CASE_METHOD(BusyShop, "400 failures in 25 s show within 30 s, and the error page's memory is no baseline") {
  const auto with_memory = [](Request& request) { request.memory = 8'000'000; };
  play(30, with_memory);
  play(GENERATE(2, 70), [](Request& request) {
    request = {.script = request.script, .time = 0.001F, .status = 500, .memory = 400'000};
  });
  play(1, with_memory);
  CHECK(rows("kind, severity, UNIX_TIMESTAMP(noticed) - UNIX_TIMESTAMP(started) <= 30") == Rows{"errors|critical|1"});
  play(3, with_memory);
  CHECK(rows("state") == Rows{"recovering"});
  play(60, with_memory);
  CHECK(rows("kind, state") == Rows{"errors|ended"});
}

TEST_CASE_METHOD(BusyShop, "a page that works again is not slower than its refusals or redirects") {
  const std::uint32_t status = GENERATE(301, 403);
  play(30);
  play(60, [&](Request& request) {
    if (request.script == "/cart")
      request = {.script = "/cart", .time = 0.002F, .host = request.host, .status = status};
  });
  play(60);
  CHECK(rows("kind, scope, state") == (status == 403 ? Rows{"errors|script_name=/cart|ended"} : Rows()));
}

TEST_CASE_METHOD(BusyShop, "a page that turns to 404 fails, though its requests lose their name") {
  const auto missing = [this](bool has_cart) {
    return [=, this](Request& request) {
      if (one_in(50) || (!has_cart && request.script == "/cart")) request = {.script = "(not found)", .status = 404};
    };
  };
  play(30, missing(true));
  play(30, missing(false));
  play(40, missing(true));
  CHECK(rows(kStory) == Rows{"errors|script_name=/cart|critical|00:05:00|300"});
}

TEST_CASE_METHOD(BusyShop, "a page that many small ones replace is not silent") {
  play(30);
  play(30, [count = 0](Request& request) mutable {
    if (request.script == "/cart") request.script += std::to_string(count++ % 40);
  });
  CHECK(rows("summary").empty());
}

TEST_CASE_METHOD(BusyShop,
                 "a page whose paths get names of their own is not lost, nor fails with those that are left") {
  const bool is_lost = GENERATE(false, true);
  int count = 0;
  const auto items = [&](bool have_names) {
    return [&, have_names](Request& request) {
      if (request.script != "/cart" || !one_in(10)) return;
      request.script = "/item/{id}/index.html";
      if (one_in(20)) {
        request.status = 403;
      } else if (have_names) {
        request.script = fmt::format("/{}/a-b-{}/index.html", is_lost ? "scan" : "item", count++ % 250);
        if (is_lost && !one_in(10)) vanish(request);
      }
    };
  };
  play(400, items(false));
  play(120, items(true));
  CHECK(rows("kind, scope") == (is_lost ? Rows{"drop|script_name=/item/{id}/index.html"} : Rows()));
}

TEST_CASE_METHOD(BusyShop, "pages that share a name for a while, as after a restart, are neither silent nor a flood") {
  const auto docs = [this](bool have_names) {
    return [this, have_names, count = 0](Request& request) mutable {
      if (request.script != "/cart") return;
      request.script = have_names && !one_in(20) ? fmt::format("/docs/how-to-{}", count++ % 5) : "/docs/{id}";
    };
  };
  play(400, docs(true));
  play(60, docs(false));
  play(60, docs(true));
  CHECK(rows("summary").empty());
}

TEST_CASE_METHOD(BusyShop, "pages that were new before a drop have not replaced its page") {
  play(20);
  for (int step = 0; step < 37; ++step) {
    for (int i = 0; i < 20; ++i) send(Request{.script = fmt::format("/rare{}", i)}.datagram());
    const bool has_dropped = step >= 25;
    requests_in_step = has_dropped ? 340 : 200;  // The other page happens to gain as much.
    play(1, [&](Request& request) {
      if (has_dropped && request.script == "/cart" && !one_in(8)) vanish(request);
    });
  }
  CHECK(rows("kind, scope") == Rows{"drop|script_name=/cart"});
}

TEST_CASE_METHOD(Shop, "a small site's loss wakes someone only if it is deep") {
  const auto [kept_of_ten, severity] = GENERATE(std::pair(2, "critical"), std::pair(4, "notice"));
  requests_in_step = 10;
  play(120);
  requests_in_step = kept_of_ten;
  play(90);
  CHECK(rows("kind, severity") == Rows{fmt::format("drop|{}", severity)});
}

TEST_CASE_METHOD(Shop, "a slow leak is found though it began a few minutes after the start") {
  play(35);
  for (int step = 0; step < 450; ++step) {
    play(1, [&](Request& request) {
      if (request.host == "web2") request.memory += request.memory / 450 * step;
    });
  }
  CHECK(rows("kind, scope") == Rows{"memory|hostname=web2"});
}

TEST_CASE_METHOD(BusyShop, "failures are found before the other baselines are learnt") {
  play(10);
  play(30, fail);
  play(40);
  CHECK(rows(kStory) == Rows{"errors|all|critical|00:01:40|300"});
}

TEST_CASE_METHOD(BusyShop, "a restart of a few seconds wakes nobody") {
  play(30);
  play(1, fail);
  play(20);
  CHECK(rows(kStory) == Rows{"errors|all|notice|00:05:00|10"});
}

TEST_CASE_METHOD(Shop, "ten calls in a row that take 100 times as long are an incident") {
  const auto play_with_rare_page = [this](int steps, float seconds) {
    for (int step = 0; step < steps; ++step) {
      for (int i = 0; i < (step % 3 == 0 ? 1 : 2); ++i) send(Request{.script = "/rare", .time = seconds}.datagram());
      play(1);
    }
  };
  play_with_rare_page(36, 0.02F);
  play_with_rare_page(6, 2);
  CHECK(rows("kind, scope, impact") == Rows{"slower|script_name=/rare|10"});
}

TEST_CASE_METHOD(Shop, "a dead site stays dead, though its health checks go on") {
  requests_in_step = 100;
  const auto only_checks = [count = 0](Request& request) mutable {
    if (++count % 50 > 0) return vanish(request);
    request.script = "/healthz";
  };
  const auto with_checks = [count = 0](Request& request) mutable {
    if (++count % 50 == 0) request.script = "/healthz";
  };
  play(30, with_checks);
  play(800, only_checks);
  CHECK(rows(kStory) == Rows{"silence|all|critical|00:05:00|NULL"});
  play(40, with_checks);
  CHECK(rows(kStory) == Rows{"silence|all|critical|00:05:00|8000"});
}

TEST_CASE_METHOD(Shop, "many hosts that stop are one row, which hides no other") {
  requests_in_step = 1400;
  const auto on_hosts = [](int count, bool cart_fails) {
    return [=, turn = 0](Request& request) mutable {
      request.host = fmt::format("web{}", turn++ / 2 % count);
      if (cart_fails && request.script == "/cart") fail(request);
    };
  };
  play(24, on_hosts(140, false));
  play(18, on_hosts(20, false));
  CHECK(rows("kind, summary LIKE '%It also hit 119 other hosts.'") == Rows{"silence|1"});
  play(4, on_hosts(20, true));
  CHECK(query("SELECT kind, script_name FROM incidents ORDER BY id") == Rows{"silence|NULL", "errors|/cart"});
}

TEST_CASE_METHOD(Shop, "two unrelated faults at once are two rows") {
  play(30);
  play(12, [](Request& request) {
    if (request.script == "/cart") fail(request);
    if (request.script == "/home") request.timers.front().value *= 8;
  });
  CHECK(query("SELECT kind, scope FROM incidents ORDER BY 1") ==
        Rows{"errors|script_name=/cart", "slower|script_name=/home"});
}

TEST_CASE_METHOD(Shop, "the same fault is found as quickly the second time") {
  const auto half_fail = [count = 0](Request& request) mutable {
    if (count++ % 8 < 4) fail(request);
  };
  for (int time = 0; time < 4; ++time) {
    play(30);
    play(30, half_fail);
  }
  CHECK(rows("UNIX_TIMESTAMP(noticed) - UNIX_TIMESTAMP(started), value_before, impact") == Rows(4, "30|0|300"));
}

TEST_CASE_METHOD(BusyShop, "a log's resolution makes no slowdown") {
  const auto one_millisecond_in = [this](unsigned count) {
    return [=, this](Request& request) { request = {.script = request.script, .time = one_in(count) ? 0.001F : 0.0F}; };
  };
  play(40, one_millisecond_in(29));
  play(40, one_millisecond_in(15));
  CHECK(rows("summary").empty());
  play(10, [](Request& request) { request = {.script = request.script, .time = 0.3F}; });
  CHECK_THAT(rows("summary").at(0), Contains("far slower"));
}

TEST_CASE_METHOD(BusyShop, "a vague row hides no sharp one") {
  const auto slow_queries = [](float of_cart) {
    return [=](Request& request) {
      request.timers.front().tags = {{"group", "db"}, {"op", request.script == "/cart" ? "select" : "update"}};
      request.timers.front().value *= request.script == "/cart" ? of_cart : std::min(of_cart, 3.0F);
    };
  };
  play(30, slow_queries(1));
  play(25, slow_queries(3));
  CHECK(rows("scope, timer") == Rows{"all|group=db"});
  play(70, slow_queries(18));
  CHECK(rows("scope, timer, ended") == Rows{"all|group=db|NULL", "script_name=/cart|group=db,op=select|NULL"});
}

TEST_CASE_METHOD(BusyShop, "each outage during a mild slowdown is a row of its own, which ends") {
  const auto slower = [](float ratio) { return [=](Request& request) { request.timers.front().value *= ratio; }; };
  play(30);
  for (int outage = 0; outage < 2; ++outage) {
    play(50, slower(3));
    play(9, slower(40));
  }
  play(30, slower(3));
  CHECK(rows(kStory) ==
        Rows{"slower|all|notice|00:05:00|NULL", "slower|all|critical|00:13:20|90", "slower|all|critical|00:23:10|90"});
}

TEST_CASE_METHOD(BusyShop, "faults that are minutes apart do not join an open slowdown through one another") {
  const auto slow = [](Request& request) { request.timers.front().value *= 10; };
  play(30);
  for (int outage = 0; outage < 3; ++outage) {
    play(24, slow);
    play(6, [&](Request& request) {
      slow(request);
      fail(request);
    });
  }
  play(15, slow);
  CHECK(rows("kind, severity, TIME(started), state") ==
        Rows{"slower|critical|00:05:00|open", "errors|critical|00:14:00|ended", "errors|critical|00:19:00|ended"});
}

TEST_CASE_METHOD(BusyShop, "a site that is down from the first is one row, which claims no past") {
  const int good_steps = GENERATE(0, 3);
  play(good_steps);
  play(30, [](Request& request) { request = {.script = request.script, .time = 0.001F, .status = 502}; });
  CHECK(rows("kind, scope, severity, state") == Rows{"errors|all|critical|open"});
  play(60);
  CHECK(rows("impact, summary") ==
        Rows{fmt::format("6000|The whole site failed 100% of its requests from 00:00:{}0 UTC for 5 min.", good_steps)});
}

TEST_CASE_METHOD(Shop, "unrelated faults in services that call one another are rows of their own") {
  const auto with_backend = [this](bool is_broken) {
    return [=, this](Request& request) {
      if (request.script == "/home") return is_broken ? fail(request) : void();
      const float query = request.timers.front().value * (is_broken ? 10.0F : 1.0F);
      send(Request{.script = "/price",
                   .time = query + 0.001F,
                   .timers = {{{{"db", "prices"}}, query}},
                   .host = "prices1",
                   .server = "prices"}
               .datagram());
      request.timers = {{{{"server", "prices"}}, query + 0.002F}};
    };
  };
  play(30, with_backend(false));
  play(20, with_backend(true));
  CHECK(query("SELECT scope, timer FROM incidents ORDER BY 1") ==
        Rows{"script_name=/home|NULL", "script_name=/price|db=prices"});
}

TEST_CASE_METHOD(BusyShop, "a fault of 85 s is dated to the nearest step") {
  const int offset = GENERATE(0, 2, 4, 7, 9);
  const bool fails = GENERATE(false, true);
  play(30);
  play(30, [&, count = 0](Request& request) mutable {
    const int second = count++ / 20;
    if (second < offset || second >= offset + 85) return;
    fails ? fail(request) : void(request.timers.front().value *= 8);
  });
  CHECK(rows("UNIX_TIMESTAMP(ended) - UNIX_TIMESTAMP(started) IN (80, 90)") == Rows{"1"});
}

TEST_CASE_METHOD(Shop, "a slow call is followed to the service that is slow") {
  const auto with_backend = [this](float of_backend, float of_network) {
    return [=, this](Request& request) {
      const float answer = request.timers.front().value * of_backend;
      send(Request{.script = "/price", .time = answer, .host = "prices1", .server = "prices"}.datagram());
      request.timers = {{{{"server", "prices:8080"}}, answer + of_network}};
    };
  };
  play(30, with_backend(1, 0.001F));
  SECTION("its own work") {
    play(12, with_backend(10, 0.001F));
    CHECK(rows("scope, timer") == Rows{"script_name=/price|NULL"});
  }
  SECTION("the way to it") {
    play(12, with_backend(1, 0.5F));
    CHECK(rows("timer") == Rows{"server=prices:8080"});
  }
}

TEST_CASE_METHOD(Shop, "a closed incident's level is the new normal") {
  play(30);
  play(12, fail);
  const std::uint64_t id = std::stoull(rows("id").at(0));
  CHECK_FALSE(incidents.close(id + 1));
  CHECK(incidents.close(id));
  play(60, fail);
  CHECK(rows("state, end_reason") == Rows{"ended|closed"});
}

TEST_CASE_METHOD(Shop, "a notice is accepted after an hour, and the end of its flood is no drop") {
  play(30);
  requests_in_step = 100;
  play(500);
  CHECK(rows("kind, severity, end_reason") == Rows{"traffic|notice|accepted"});
  requests_in_step = 20;
  play(60);
  CHECK(rows("kind") == Rows{"traffic"});
}

TEST_CASE_METHOD(BusyShop, "what pinbad drops is no outage of the site, and it says so") {
  const auto status = [this](const std::string& name) {
    const std::vector<Statistic> all = incidents.statistics();
    return std::ranges::find(all, "finder_" + name, &Statistic::name)->value;
  };
  play(10);
  CHECK(status("learning") == 1);
  play(20);
  CHECK(status("learning") == 0);
  play(20, [this](Request& request) {
    if (one_in(10)) return;
    intake.count_kernel_drops(0, 1, clock.now());
    vanish(request);
  });
  CHECK(status("blind") == 1);
  play(30);
  CHECK(status("steps_skipped") == 20);
  CHECK(rows("summary").empty());
}

}  // namespace pinbad::catalog
