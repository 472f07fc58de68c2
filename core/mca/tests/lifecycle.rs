//! The order of opening and closing, seen by components that record it.

use std::cell::RefCell;
use std::rc::Rc;

use weft_mca::{Error, Frameworks, Module, Plan, Result};

const NAMES: [&str; 4] = ["a", "b", "c", "d"];

type Event = (&'static str, &'static str);

#[derive(Clone, Default)]
struct Recorder {
    events: Rc<RefCell<Vec<Event>>>,
    failing: Option<Event>,
}

impl Recorder {
    fn record(&self, event: Event) -> Result<()> {
        self.events.borrow_mut().push(event);
        if self.failing == Some(event) { Err(Error::new("injected")) } else { Ok(()) }
    }

    fn open(&self, needs: &[Vec<&'static str>]) -> Result<Frameworks> {
        let plan = NAMES.into_iter().zip(needs).fold(Plan::default(), |plan, (name, needs)| {
            plan.framework(name, needs, move |_| self.record(("open", name)).map(|()| Recording(name, self.clone())))
        });
        plan.open()
    }

    fn names(&self, action: &str) -> Vec<&'static str> {
        self.events.borrow().iter().filter(|event| event.0 == action).map(|event| event.1).collect()
    }

    fn closed_in_reverse(&self) -> Vec<&'static str> {
        self.names("close").into_iter().rev().collect()
    }
}

struct Recording(&'static str, Recorder);

impl Module for Recording {
    fn close(self) -> Result<()> {
        self.1.record(("close", self.0))
    }
}

/// Every way in which four frameworks can need each other.
fn graphs() -> impl Iterator<Item = Vec<Vec<&'static str>>> {
    let needs = |edges: u32, from: usize| {
        let others = NAMES.into_iter().filter(|name| *name != NAMES[from]).enumerate();
        others.filter(|(bit, _)| edges >> (3 * from + bit) & 1 == 1).map(|(_, name)| name).collect()
    };
    (0..1 << 12).map(move |edges| (0..4).map(|from| needs(edges, from)).collect())
}

fn acyclic_graphs() -> impl Iterator<Item = Vec<Vec<&'static str>>> {
    graphs().filter(|needs| Recorder::default().open(needs).is_ok())
}

#[test]
fn a_framework_opens_after_what_it_needs_and_closes_before() {
    // The number of acyclic directed graphs on four labelled nodes.
    assert_eq!(acyclic_graphs().count(), 543);
    for needs in graphs() {
        let recorder = Recorder::default();
        drop(recorder.open(&needs));
        let opened = recorder.names("open");
        for (at, name) in opened.iter().enumerate() {
            let own_needs = &needs[NAMES.iter().position(|other| other == name).unwrap()];
            assert!(own_needs.iter().all(|need| opened[..at].contains(need)), "{needs:?}");
        }
        assert_eq!(recorder.closed_in_reverse(), opened);
    }
}

#[test]
fn a_failed_open_closes_what_had_opened() {
    for (needs, name) in acyclic_graphs().flat_map(|needs| NAMES.map(|name| (needs.clone(), name))) {
        let recorder = Recorder { failing: Some(("open", name)), ..Recorder::default() };
        assert_eq!(recorder.open(&needs).err(), Some(Error::new("injected")));
        assert_eq!([recorder.closed_in_reverse(), vec![name]].concat(), recorder.names("open"));
    }
}

#[test]
fn a_failed_close_does_not_stop_the_rest() {
    for (needs, name) in acyclic_graphs().flat_map(|needs| NAMES.map(|name| (needs.clone(), name))) {
        let recorder = Recorder { failing: Some(("close", name)), ..Recorder::default() };
        let error = recorder.open(&needs).unwrap().close().unwrap_err();
        assert_eq!(error.to_string(), format!("cannot close the {name} framework: injected"));
        assert_eq!(recorder.closed_in_reverse(), recorder.names("open"));
    }
}

#[test]
fn a_framework_in_use_is_not_closed() {
    let recorder = Recorder::default();
    let frameworks = recorder.open(&[vec![], vec!["a"]]).unwrap();
    let user = frameworks.get::<Recording>();
    assert_eq!(frameworks.close().unwrap_err().to_string(), "cannot close the a framework: it is still in use");
    assert_eq!((user.0, recorder.names("close")), ("a", vec!["b"]));
}

#[test]
fn reopening_repeats_the_first_time_and_keeps_nothing() {
    let recorder = Recorder::default();
    for _ in 0..1000 {
        recorder.open(&[vec!["b"], vec![]]).unwrap().close().unwrap();
        assert_eq!(recorder.events.take(), [("open", "b"), ("open", "a"), ("close", "a"), ("close", "b")]);
    }
    assert_eq!(Rc::strong_count(&recorder.events), 1);
}
