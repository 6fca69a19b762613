//! A transport that shows each MAD to an observer.

use std::time::Duration;

use super::{Transport, TransportError};
use crate::wire::{Address, Incoming, LocalPort, Outgoing, mad::MadView};

/// It runs on the polling thread, so it must not block.
pub trait Observer: Send {
    fn sent(&mut self, to: Address, mad: MadView<'_>);
    fn received(&mut self, from: Address, mad: MadView<'_>);
}

pub fn tap(inner: Box<dyn Transport>, observer: impl Observer + 'static) -> Box<dyn Transport> {
    Box::new(Tap { inner, observer })
}

struct Tap<O> {
    inner: Box<dyn Transport>,
    observer: O,
}

impl<O: Observer> Transport for Tap<O> {
    fn local_port(&self) -> &LocalPort {
        self.inner.local_port()
    }

    fn send(&mut self, datagram: &Outgoing) -> Result<(), TransportError> {
        self.observer.sent(datagram.to, datagram.mad.view());
        self.inner.send(datagram)
    }

    fn receive(&mut self, wait: Duration) -> Result<Option<Incoming<'_>>, TransportError> {
        let incoming = self.inner.receive(wait)?;
        if let Some(Incoming::Mad { from, bytes }) = incoming
            && let Ok(mad) = MadView::new(bytes)
        {
            self.observer.received(from, mad);
        }
        Ok(incoming)
    }

    fn claim_reports(&mut self) -> Result<bool, TransportError> {
        self.inner.claim_reports()
    }

    fn changed_pkeys(&mut self) -> Option<Vec<u16>> {
        self.inner.changed_pkeys()
    }
}
