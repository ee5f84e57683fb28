//! The recipe of docs/migrating.md for Django's own and other people's applications.

use harness::blocks_run_by;

use harness::project::{Project, clients};

const SETTINGS: &str = "mysite/settings/base.py";

#[test]
fn every_table_of_a_wagtail_site_moves_in_one_plan() {
    let project = Project::copy_of("wagtail");
    let programs = clients().join("orms/.venv/bin");
    let shell =
        |commands: &str| project.shell(&format!("PATH={}:$PATH\n{commands}", programs.display()));
    let editor = |call: &str| {
        shell(&format!(
            "python manage.py shell -v 0 -c 'import editors_day; print(editors_day.{call})'"
        ))
    };
    shell("wagtail start mysite .");
    let database =
        "DATABASES = {'default': {'ENGINE': 'django.db.backends.postgresql', 'NAME': 'shop'}}
INSTALLED_APPS += ['django.contrib.postgres']\n";
    let plain_settings = project.read(SETTINGS) + database;
    project.write(SETTINGS, &plain_settings);
    shell("python manage.py migrate");
    assert_eq!(editor("deactivate_a_new_user(\"before\")"), "True\n");

    let steps =
        blocks_run_by("docs/migrating.md", "every_table_of_a_wagtail_site_moves_in_one_plan");
    project.save(&steps[0]);
    let recipe_settings = plain_settings.clone() + "INSTALLED_APPS += ['wide_keys.WideKeys']\n";
    project.write(SETTINGS, &recipe_settings);
    shell(&steps[1]);
    let counters = "SELECT string_agg(attrelid::regclass::text, ' ') FROM pg_attribute WHERE attidentity <> ''";
    assert_eq!(project.connect().text(counters), "django_migrations");

    project.write(SETTINGS, &plain_settings);
    assert_eq!(editor("deactivate_a_new_user(\"trapped\")"), "False\n");
    project.write(SETTINGS, &recipe_settings);
    assert_eq!(editor("work()"), "True\n");
    shell("python manage.py makemigrations --check");
}
