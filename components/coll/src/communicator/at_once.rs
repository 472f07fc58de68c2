//! Collectives that can begin on boards at once. They run as plain code, and only a rank that has to wait pays for a future.

use std::rc::Rc;

use super::{Communicator, Turn};
use crate::circle::Circle;
use crate::route::Route;
use crate::shm::Short;
use crate::{Call, Collective, Form, Result};

/// How far [`Communicator::attempt`] has come.
pub enum Attempt {
    NotBegun,
    /// It holds the communicator's turn, and needs others' posts.
    Posted,
    Ended(Result),
}

impl Communicator {
    /// Runs a collective to its end.
    #[inline(always)]
    pub fn run(self: &Rc<Self>, collective: &Collective, form: Form) -> Result {
        match self.attempt(collective, form) {
            Attempt::Ended(result) => result,
            Attempt::Posted => self.await_posted(collective),
            Attempt::NotBegun => self.run_otherwise(collective, form),
        }
    }

    /// Takes a collective of one step as far as it gets without a wait, in plain code that is made for its kind.
    #[inline(never)]
    pub fn attempt(&self, collective: &Collective, form: Form) -> Attempt {
        let attempt = Short::with(
            self,
            collective,
            #[inline(always)]
            |short| {
                let Some(room) = (if self.is_idle() { short.try_room() } else { None }) else {
                    return Attempt::NotBegun;
                };
                self.begin(collective, form);
                match short.begin(room) {
                    Ok(()) if short.have_posts_arrived() => Attempt::Ended(short.finish()),
                    Ok(()) => Attempt::Posted,
                    failed => Attempt::Ended(failed),
                }
            },
        );
        match attempt.unwrap_or(Attempt::NotBegun) {
            Attempt::Ended(result) => Attempt::Ended(self.leave(result)),
            unended => unended,
        }
    }

    /// The turn of the collective whose attempt has just given [`Attempt::Posted`].
    #[inline(always)]
    pub fn posted_turn(self: &Rc<Self>) -> Turn {
        Turn { comm: self.clone(), number: self.finished.get() }
    }

    #[inline(never)]
    fn await_posted(self: &Rc<Self>, collective: &Collective) -> Result {
        self.runtime.block_on(self.posted_turn().finish_posted(collective))
    }

    #[inline(never)]
    fn run_otherwise(self: &Rc<Self>, collective: &Collective, form: Form) -> Result {
        match self.run_exchange(collective, form) {
            Some(result) => self.leave(result),
            None => self.run_in_steps(collective, form),
        }
    }

    /// For a collective that is not [`Short`]. It gives none and does nothing, unless it needs only boards.
    #[inline(always)]
    fn run_exchange(&self, collective: &Collective, form: Form) -> Option<Result> {
        let all = Circle::whole(self);
        match &collective.call {
            Call::Gather { send, receive, root } => {
                let route = Route::gather(send.as_ref(), receive.as_ref(), root.rank());
                self.run_route(route, collective.block_len(send, receive), collective, form)
            }
            Call::Scatter { send, receive, root } => {
                let route = Route::scatter(send.as_ref(), receive.as_ref(), root.rank());
                self.run_route(route, collective.block_len(receive, send), collective, form)
            }
            Call::Alltoall { send: Some(send), receive } => {
                self.run_route(Route::alltoall(send, receive), receive.regular_len(), collective, form)
            }
            Call::Neighbours { send, receive } => {
                let ran =
                    self.run_route(Route::along(&self.graph, collective.kind, send, receive), None, collective, form);
                Some(ran?.and_then(|()| all.copy_loops(send, receive)))
            }
            _ => None,
        }
    }

    #[inline(always)]
    fn run_route(&self, route: Route<'_>, len: Option<usize>, collective: &Collective, form: Form) -> Option<Result> {
        let exchange = route.on_boards(Circle::whole(self), len).filter(|it| self.is_idle() && !it.needs_messages())?;
        let room = exchange.try_room()?;
        self.begin(collective, form);
        Some(exchange.run(room))
    }

    #[inline(never)]
    fn run_in_steps(self: &Rc<Self>, collective: &Collective, form: Form) -> Result {
        self.runtime.block_on(self.turn().run(collective, form))
    }

    /// Takes the turn of an idle intracommunicator.
    #[inline(always)]
    fn begin(&self, collective: &Collective, form: Form) {
        self.agreement.begin(self.started.replace(self.started.get() + 1), collective.digest(form, false), form);
    }

    /// Ends a collective that has no [`Turn`].
    #[inline(always)]
    fn leave(&self, result: Result) -> Result {
        let result = self.end(result);
        self.pass_turn();
        self.runtime.push();
        result
    }
}
