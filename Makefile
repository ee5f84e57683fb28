# PG_CONFIG picks the PostgreSQL, PROFILE is release or dev, and T filters tests by name.
# Each target installs the Debian packages that it lacks, unless SETUP=no.
PG_CONFIG ?= pg_config
PROFILE ?= release
T ?=

MAJORS := 14 15 16 17 18
VERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" snowflake_id.control)
RELEASES := $(shell scripts/sql.sh releases)
TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)
CARGO_LIBRARY := $(TARGET_DIR)/$(if $(filter dev,$(PROFILE)),debug,$(PROFILE))/libsnowflake_id.so
# The stores' clients, which are the same for every PostgreSQL.
PROGRAM := $(dir $(CARGO_LIBRARY))snowflake_id_stores
SCRIPT := $(TARGET_DIR)/snowflake_id--$(VERSION).sql
UPDATE_SCRIPTS := $(RELEASES:%=$(TARGET_DIR)/snowflake_id--%--$(VERSION).sql)
# A folder's time changes when a file is removed from it.
SQL_SOURCES := $(shell find sql -type d -o -name '*.sql' -o -name '*.list') scripts/sql.sh snowflake_id.control
PORTABLE := $(TARGET_DIR)/snowflake_id_portable.sql

# These are worked out when a recipe runs, since PostgreSQL may be installed only just before.
PKGLIBDIR = $(shell $(PG_CONFIG) --pkglibdir)
EXTENSIONDIR = $(shell $(PG_CONFIG) --sharedir)/extension
# Cargo has one file for all PostgreSQLs. A copy for each keeps `install` from taking another's.
POSTGRESQL_KEY = $(firstword $(shell $(PG_CONFIG) --bindir --version 2>/dev/null | cksum))
LIBRARY = $(TARGET_DIR)/built/$(PROFILE)-$(POSTGRESQL_KEY)/snowflake_id.so
STAGE = $(call stage_of,$(PG_CONFIG))

stage_of = $(shell scripts/stage.sh path $1)
pg_config_of = $(or $(shell scripts/pg-config.sh $1),$(error PostgreSQL $1 is not to be had))
DEBIAN_PG_CONFIG = $(call pg_config_of,debian)

MAKEFLAGS += --no-print-directory
# Cargo and the tests use every core by themselves, and the builds share cargo's output file.
.NOTPARALLEL:
.DELETE_ON_ERROR:
.PHONY: build install uninstall package stage clients demo bench lint catalog
.PHONY: test test-all test-asserts test-engine test-server test-ecosystem test-upgrade test-install
.PHONY: example-cluster test-cluster soak
.PHONY: test-model test-leap

# Building and installing

build: setup-build $(SCRIPT) $(UPDATE_SCRIPTS)
	cargo build --profile $(PROFILE) --no-default-features --features clients --bin snowflake_id_stores
	scripts/cargo-pg.sh $(PG_CONFIG) build --profile $(PROFILE)
	install -D $(CARGO_LIBRARY) $(LIBRARY)

# After `make`, `sudo make install` finds this up to date, and so needs no cargo.
$(LIBRARY): Cargo.toml Cargo.lock build.rs $(shell find src -type f)
	$(MAKE) build

$(SCRIPT): $(SQL_SOURCES)
	mkdir -p $(@D)
	scripts/sql.sh install > $@

$(TARGET_DIR)/snowflake_id--%--$(VERSION).sql: $(SQL_SOURCES)
	mkdir -p $(@D)
	scripts/sql.sh update $* > $@

# The edition for servers that allow no library. It needs only bash and sed.
.PHONY: portable
portable: $(PORTABLE)

$(PORTABLE): $(SQL_SOURCES)
	mkdir -p $(@D)
	scripts/sql.sh portable > $@

# The program and the library are renamed into place, as a running server may use them at any moment.
# Scripts of other releases go, or a database's owner could still install one with its faults.
install: $(LIBRARY) $(SCRIPT) $(UPDATE_SCRIPTS)
	install -D -m 755 $(PROGRAM) "$(DESTDIR)$(PKGLIBDIR)/snowflake_id_stores.new"
	mv -f "$(DESTDIR)$(PKGLIBDIR)/snowflake_id_stores.new" "$(DESTDIR)$(PKGLIBDIR)/snowflake_id_stores"
	install -D -m 755 $(LIBRARY) "$(DESTDIR)$(PKGLIBDIR)/snowflake_id.so.new"
	mv -f "$(DESTDIR)$(PKGLIBDIR)/snowflake_id.so.new" "$(DESTDIR)$(PKGLIBDIR)/snowflake_id.so"
	install -D -m 644 -t "$(DESTDIR)$(EXTENSIONDIR)" snowflake_id.control $(SCRIPT) $(UPDATE_SCRIPTS)
	install -m 644 packaging/trusted.control "$(DESTDIR)$(EXTENSIONDIR)/snowflake_id--$(VERSION).control"
	find "$(DESTDIR)$(EXTENSIONDIR)" -name 'snowflake_id--*' ! -name '*--$(VERSION).*' -delete

uninstall:
	@$(PG_CONFIG) --version
	rm -f "$(DESTDIR)$(PKGLIBDIR)/snowflake_id.so" "$(DESTDIR)$(EXTENSIONDIR)/snowflake_id.control" \
	  "$(DESTDIR)$(PKGLIBDIR)/snowflake_id_stores" "$(DESTDIR)$(EXTENSIONDIR)"/snowflake_id--*.sql \
	  "$(DESTDIR)$(EXTENSIONDIR)"/snowflake_id--*.control

# Without the builder's compiler flags, which may name a CPU that other machines lack.
package: setup-package
	CARGO_ENCODED_RUSTFLAGS= env -u CFLAGS $(MAKE) build
	rm -rf $(TARGET_DIR)/package
	$(MAKE) install DESTDIR=$(TARGET_DIR)/package
	scripts/package.sh $(PG_CONFIG) $(VERSION) $(TARGET_DIR)/package $(TARGET_DIR)/dist

setup-%:
	@PG_CONFIG=$(PG_CONFIG) scripts/setup.sh $*

# Up front, so that all that is missing is named before the first test runs.
test test-all: setup-ecosystem
test-all: setup-frameworks

# Throwaway servers

# A private copy of the PostgreSQL with the extension in it.
stage: setup-server build
	scripts/stage.sh create $(PG_CONFIG)
	$(MAKE) install DESTDIR=$(STAGE)/with

# Also one for each earlier release, which tests reach as Stage::released().
.PHONY: stage-released
stage-released: stage
	for release in $(RELEASES); do scripts/stage-released.sh $$release $(PG_CONFIG) $(STAGE)/$$release || exit; done

demo: stage
	scripts/demo.sh $(STAGE)/bin

example-cluster: setup-test stage
	examples/cluster/run.sh $(STAGE)/bin

.PHONY: example-flash-sale
example-flash-sale: setup-test stage
	SNOWFLAKE_STAGE=$(STAGE) cargo run -p harness --bin flash-sale

# Only PostgreSQL 18 has uuidv7() to compare with.
ifeq ($(origin PG_CONFIG),file)
bench:
	$(MAKE) bench PG_CONFIG=$(call pg_config_of,18)
else
bench: setup-cluster stage
	SNOWFLAKE_STAGE=$(STAGE) cargo run -p bench -- $(T)
endif

# Tests

test: setup-cluster test-engine test-model test-server test-cluster test-ecosystem

test-all: test-engine test-model $(MAJORS:%=test-on-%) test-ecosystem test-upgrade test-stores
test-all: test-update-on-14 test-update-on-18 test-pgrx

# All that depends on the server, on one that scripts/pg-config.sh knows: test-on-16, say.
test-on-%:
	$(MAKE) test-server test-cluster PG_CONFIG=$(call pg_config_of,$*)

test-asserts: setup-asserts test-on-asserts

test-engine: setup-rust
	cargo test --no-default-features -- $(T)

# The simulator on seeds that it has never had. It prints any that fails.
.PHONY: simulate
simulate: export SIM_SECONDS ?= 60
simulate: setup-rust
	cargo test --no-default-features -- --nocapture ::sim::

test-model: setup-rust
	cargo test --no-default-features --features model -- ::model::

test-leap: setup-test stage
	SNOWFLAKE_STAGE=$(STAGE) cargo test -p harness --test leap

# Server tests mostly wait, so they run on more threads than there are cores.
test-server: setup-test stage
	SNOWFLAKE_STAGE=$(STAGE) cargo test -p harness --test suite -- --test-threads=6 $(T)

# Leases under faults. The short soak keeps every core busy, so it runs apart from the rest.
CLUSTER_TESTS = SNOWFLAKE_STAGE=$(STAGE) cargo test -p harness --test cluster --
LEFT_TO_TEST_STORES := on_postgresql on_etcd kubernetes with_release
test-cluster: setup-cluster stage
	$(CLUSTER_TESTS) --test-threads=8 --skip soak:: $(LEFT_TO_TEST_STORES:%=--skip %) $(T)
	$(if $(T),,$(CLUSTER_TESTS) soak:: $(LEFT_TO_TEST_STORES:%=--skip %))

# The rest: the same tests on the other three stores, and pools shared with release 1.0.0.
.PHONY: test-stores
test-stores: setup-cluster stage-released
	scripts/kubernetes.sh
	$(CLUSTER_TESTS) --test-threads=8 --skip soak:: $(or $(T),--skip kubernetes $(LEFT_TO_TEST_STORES))
	$(if $(T),,$(CLUSTER_TESTS) --test-threads=3 --skip soak:: kubernetes)

# For each store in turn, and then for pools shared with release 1.0.0. SOAK_SEED=N picks other
# faults, and T=etcd or T=with_release only those.
soak: export SOAK_SECONDS ?= 300
soak: export SOAK_IDS ?= 100000000
soak: setup-cluster stage-released
	$(CLUSTER_TESTS) --test-threads=1 --nocapture --skip conformance:: --skip stores:: --skip mixed:: $(T)

# The drivers and ORMs that the recipes in docs/ are tested with.
clients:
	scripts/clients.sh

test-ecosystem setup-ecosystem: override PG_CONFIG = $(DEBIAN_PG_CONFIG)
test-ecosystem: setup-ecosystem
	$(MAKE) stage clients PG_CONFIG=$(PG_CONFIG)
	SNOWFLAKE_STAGE=$(STAGE) cargo test -p harness --test ecosystem -- --test-threads=3 \
	  --skip frameworks:: $(T)

# The frameworks that are slow to install or to start. T=rails, say, picks one.
.PHONY: test-frameworks
test-all: test-frameworks
test-frameworks setup-frameworks: override PG_CONFIG = $(DEBIAN_PG_CONFIG)
test-frameworks: setup-frameworks
	$(MAKE) stage PG_CONFIG=$(PG_CONFIG)
	scripts/clients.sh orms
	SNOWFLAKE_STAGE=$(STAGE) cargo test -p harness --test ecosystem -- frameworks::$(T)

# From each earlier release to this tree, while clients insert.
.PHONY: test-update
test-update: setup-update stage-released
	SNOWFLAKE_STAGE=$(STAGE) PG_CONFIG=$(PG_CONFIG) \
	  cargo test -p harness --test update -- --test-threads=3 $(T)

test-update-on-%:
	$(MAKE) test-update PG_CONFIG=$(call pg_config_of,$*)

# The manual's `cargo pgrx install`. The first run compiles cargo-pgrx, and pgrx once more.
.PHONY: test-pgrx
test-pgrx: setup-pgrx stage
	SNOWFLAKE_STAGE=$(STAGE) PG_CONFIG=$(PG_CONFIG) PROFILE=$(PROFILE) cargo test -p harness --test pgrx

test-upgrade: OLD = $(call pg_config_of,15)
test-upgrade: NEW = $(call pg_config_of,18)
test-upgrade: setup-test
	$(MAKE) stage PG_CONFIG=$(OLD)
	$(MAKE) stage PG_CONFIG=$(NEW)
	SNOWFLAKE_OLD_STAGE=$(call stage_of,$(OLD)) SNOWFLAKE_STAGE=$(call stage_of,$(NEW)) \
	  cargo test -p harness --test upgrade -- $(T)

# Citus is not packaged with PostgreSQL, so PG_CONFIG must name one in which it is installed.
.PHONY: test-citus
test-citus: setup-test stage
	SNOWFLAKE_STAGE=$(STAGE) cargo test -p harness --test citus -- $(T)

test-install: override PG_CONFIG = $(DEBIAN_PG_CONFIG)
test-install: setup-install
	$(MAKE) package PG_CONFIG=$(PG_CONFIG) PROFILE=release
	scripts/test-install.sh $(PG_CONFIG) $(TARGET_DIR)/dist

# Rewrites sql/catalog.txt after a change to the SQL.
catalog:
	SNOWFLAKE_REWRITE_CATALOG=1 $(MAKE) test-server T=the_catalog_matches_its_snapshot

# Only Debian's PostgreSQL has plpgsql_check.
.PHONY: lint-sql
lint-sql setup-lint_sql: override PG_CONFIG = $(DEBIAN_PG_CONFIG)
lint-sql: setup-lint_sql
	$(MAKE) stage PG_CONFIG=$(PG_CONFIG)
	SNOWFLAKE_STAGE=$(STAGE) cargo test -p harness --test lint

lint: setup-lint lint-sql
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --no-default-features --features clients -- --deny warnings
	scripts/cargo-pg.sh $(PG_CONFIG) clippy --all-targets --features model -- --deny warnings
	git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck
	cppcheck --quiet --error-exitcode=1 --enable=warning,portability -DPG_FUNCTION_ARGS=void \
	  '-DLOCAL_FCINFO(name,n)=FunctionCallInfo name = arguments(n)' bench/floor.c tests/harness/disk.c \
	  tests/harness/outside.c
	scripts/lint-clients.sh
	scripts/lint-packaging.sh
