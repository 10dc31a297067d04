<?php
// Loaded into PHP. It asks PHPUnit and Pest for their report.
if (!getenv('SISYPHUS_INSIDE_TESTS') && preg_match('~(^|/)(phpunit|pest)(\.phar)?$~', $_SERVER['argv'][0] ?? '')) {
    putenv('SISYPHUS_INSIDE_TESTS=1'); // a runner that a test starts reports nothing
    $_ENV['SISYPHUS_INSIDE_TESTS'] = $_SERVER['SISYPHUS_INSIDE_TESTS'] = '1';
    $sisyphusPlan = json_decode(file_get_contents(__DIR__ . '/plan.json'));
    foreach ($sisyphusPlan->snapshot_variables as $sisyphusName) {
        putenv($sisyphusName);
        unset($_ENV[$sisyphusName], $_SERVER[$sisyphusName]);
    }
    if (array_intersect($_SERVER['argv'], $sisyphusPlan->snapshot_flags)) { // it may be the value of `-d`, so it stays
        file_put_contents("$sisyphusPlan->out/tests-php.jsonl", '{"event": "flaw", "flaw": "rewrites-snapshots"}' . "\n");
    }
    if (!preg_grep('~^--(log-junit|parallel|version|migrate)~', $_SERVER['argv'])) {
        array_splice($_SERVER['argv'], 1, 0, ['--log-junit', "$sisyphusPlan->out/junit-php-" . getmypid() . '.xml']);
        $argv = $_SERVER['argv'];
    }
    unset($sisyphusPlan, $sisyphusName);
}
