//! Eloquent, through the commands of Laravel.

use super::day::{Day, assert_fails};

const DAY: Day = Day {
    framework: "laravel",
    generator: "snowflake_id",
    migrate: "php artisan.php migrate",
    seed: "php artisan.php db:seed",
    insert: "php artisan.php insert",
    show: "php artisan.php show $ID",
    // Laravel compares only its list of migrations with the database.
    diff: "php artisan.php migrate | grep 'Nothing to migrate'",
    dump: "php artisan.php schema:dump",
    load: "php artisan.php migrate | grep 'Loaded stored database schema'",
    reset: "php artisan.php migrate:fresh --drop-views --drop-types",
};

#[test]
fn laravel_goes_through_a_day() {
    let project = DAY.project();
    assert_fails(&project, "php artisan.php migrate:fresh --drop-views", "snowflake_");

    DAY.go_through(&project);

    project.edit("app/Model.php", "$casts", "$unused");
    assert!(!DAY.json_is_exact(&project));
}
