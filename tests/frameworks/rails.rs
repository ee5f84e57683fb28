//! Active Record, through the tasks of Rails.

use super::day::{Day, assert_fails};

const DAY: Day = Day {
    framework: "rails",
    generator: "snowflake_id",
    migrate: "rake db:migrate",
    seed: "rake db:fixtures:load FIXTURES=orders,lines",
    insert: "rake insert",
    show: "rake show",
    // Each run of pg_dump puts a random key into its \restrict lines.
    diff: "cp db/structure.sql before.sql
           rake db:abort_if_pending_migrations db:schema:dump
           diff --ignore-matching-lines='restrict ' before.sql db/structure.sql",
    dump: "rm db/structure.sql; rake db:schema:dump",
    load: "rake db:schema:load",
    reset: "rake db:reset",
};

#[test]
fn rails_goes_through_a_day() {
    let project = DAY.project();
    project.connect().run(
        "CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT snowflake_nextval(), customer text);
         CREATE TABLE lines (id bigint PRIMARY KEY DEFAULT snowflake_nextval(), order_id bigint)",
    );
    assert_fails(&project, DAY.seed, "relation \"public\" does not exist");

    DAY.go_through(&project);

    project.edit("app/models/application_record.rb", "def serializable_hash", "def unused");
    assert!(!DAY.json_is_exact(&project));
    project.edit("config/application.rb", "= :sql", "= :ruby");
    assert_fails(&project, "rake db:schema:dump db:reset", "schema \"ids\" does not exist");
}
