<?php
// Names each WordPress page after its template, and times its queries. Copy it to wp-content/mu-plugins/pinbad.php.

if (extension_loaded('pinba')) {
    add_filter('template_include', function (string $template): string {
        pinba_script_name_set('template:' . basename($template));
        return $template;
    }, PHP_INT_MAX);

    // WordPress times queries only with this, which also keeps their texts until the request ends.
    defined('SAVEQUERIES') || define('SAVEQUERIES', true);
    add_filter('log_query_custom_data', function (array $data, string $query, float $seconds): array {
        pinba_timer_add(['group' => 'db'], $seconds);
        return $data;
    }, 10, 3);
}
