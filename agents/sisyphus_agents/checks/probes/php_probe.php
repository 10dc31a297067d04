<?php
// Loaded into PHP. It asks PHPUnit and Pest for their report.
if (!getenv('SISYPHUS_INSIDE_TESTS') && preg_match('~(^|/)(phpunit|pest)(\.phar)?$~', $_SERVER['argv'][0] ?? '')) {
    putenv('SISYPHUS_INSIDE_TESTS=1'); // a runner that a test starts reports nothing
    $_ENV['SISYPHUS_INSIDE_TESTS'] = $_SERVER['SISYPHUS_INSIDE_TESTS'] = '1';
    if (!preg_grep('~^--(log-junit|parallel|version|migrate)~', $_SERVER['argv'])) {
        $sisyphusPlan = json_decode(file_get_contents(__DIR__ . '/plan.json'));
        array_splice($_SERVER['argv'], 1, 0, ['--log-junit', "$sisyphusPlan->out/junit-php-" . getmypid() . '.xml']);
        $argv = $_SERVER['argv'];
        unset($sisyphusPlan);
    }
}
