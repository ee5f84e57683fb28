//! The example in examples/flash-sale, run as `make example-flash-sale` runs it.

use std::process::Command;

use harness::output;

#[test]
fn the_conditional_update_sells_exactly_the_stock_and_turns_nobody_away_early() {
    let table = output(&mut Command::new(env!("CARGO_BIN_EXE_flash-sale")));
    // Sold, oversold, turned away while stock remained, and orders a second.
    let figures = |way: &str| -> Vec<u64> {
        let row = table.lines().find_map(|line| line.strip_prefix(way)).expect(&table);
        row.split_whitespace().map(|cell| cell.parse().unwrap()).collect()
    };
    // The race has happened: all 200 buyers read the stock before any of them bought.
    assert_eq!(figures("check, then update")[..3], [200, 100, 0], "{table}");
    assert_eq!(figures("optimistic version")[..3], [1, 0, 199], "{table}");
    assert_eq!(figures("conditional update")[..3], [100, 0, 0], "{table}");
}
