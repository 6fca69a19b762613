//! The sources of the past, as the screen uses them.

use std::{
    fs,
    path::Path,
    sync::{Arc, mpsc},
    time::Duration,
};

use fabrictop::{
    fabric::FindingId,
    health::{Snapshot, Viewpoint},
    sim,
    store::{document, recording::DEFAULT_LIMIT},
    workers::{
        Replies, Reply, Request, ResetOrder, Seek, Source,
        replay::{self, Options},
    },
};
use jiff::SignedDuration;
use serde_json::json;
use tokio::sync::watch;

use super::rig::{Rig, after, last_leaf_port, scratch, text_of};
use crate::support::{eventually, wait_until};

#[track_caller]
fn shown(source: &Source, wanted: impl Fn(&Snapshot) -> bool) -> Arc<Snapshot> {
    eventually(|| Some(source.snapshots.borrow().clone()).filter(|snapshot| wanted(snapshot))).expect("never shown")
}

#[track_caller]
fn reply_to(source: &mut Source, request: Request) -> Reply {
    source.requests.send(request).unwrap();
    eventually(|| source.replies.try_recv().ok()).expect("no reply")
}

fn seek(source: &Source, seek: Seek) {
    source.requests.send(Request::Seek(seek)).unwrap();
}

fn reset() -> Request {
    Request::Reset(ResetOrder { ports: Vec::new(), traffic: false })
}

fn saving_in(folder: &Path) -> Options {
    Options { save_folder: folder.join("saved"), ..Options::default() }
}

#[test]
fn seeks_step_by_sweeps_time_and_findings_and_cross_a_gap() {
    let (_folder, path) = scratch();
    let mut rig = Rig::small(&path);
    rig.run(21);
    rig.inject(json!({"fault": "pull", "port": last_leaf_port(&rig.control.topology())}));
    rig.run(20);
    drop(rig);
    Rig::new(&path, &sim::fat_tree(4).unwrap(), after(3600), DEFAULT_LIMIT).run(9);
    let mut source = replay::open(&path, Options::default()).unwrap();
    assert_eq!(shown(&source, |_| true).viewpoint, Viewpoint::Past);

    assert!(reply_to(&mut source, Request::Seek(Seek::Sweeps(i64::MIN))).text.contains("starts at"));
    (0..7).for_each(|_| seek(&source, Seek::Sweeps(1)));
    seek(&source, Seek::Sweeps(-2));
    assert!(!reply_to(&mut source, reset()).succeeded);
    assert_eq!(shown(&source, |_| true).sweep_count, 6);

    let reply = reply_to(&mut source, Request::Seek(Seek::NextFinding));
    let found = shown(&source, |_| true);
    assert!(reply.text.contains(found.findings[0].text.as_str()) && found.taken.wall >= after(21));
    assert!(!reply_to(&mut source, Request::Seek(Seek::PreviousFinding)).succeeded);

    seek(&source, Seek::Sweeps(-3));
    shown(&source, |snapshot| snapshot.findings.is_empty());
    seek(&source, Seek::Opening(found.findings[0].first_seen));
    assert_eq!(shown(&source, |snapshot| !snapshot.findings.is_empty()).taken.wall, found.taken.wall);

    assert!(reply_to(&mut source, Request::Seek(Seek::To(after(1800)))).text.contains("Nothing was recorded"));
    seek(&source, Seek::By(SignedDuration::from_mins(1)));
    assert_eq!(shown(&source, |snapshot| snapshot.taken.wall >= after(3600)).sweep_count, 1);
    assert!(reply_to(&mut source, Request::Seek(Seek::By(SignedDuration::MAX))).text.contains("ends at"));
}

#[test]
fn a_document_opens_alone_refuses_every_change_and_can_be_saved() {
    let (folder, path) = scratch();
    let mut rig = Rig::small(&path);
    rig.run(5);
    let path = document::save(folder.path(), &rig.collector.snapshot()).unwrap();
    let mut source = replay::open(&path, saving_in(folder.path())).unwrap();
    let port = rig.collector.snapshot().origin.local_port.unwrap();
    for request in [
        reset(),
        Request::Mute { id: FindingId("x".into()), reason: "known".into(), lasting: None },
        Request::Verify(Some((port, Duration::from_secs(5)))),
        Request::Seek(Seek::Sweeps(-1)),
    ] {
        assert!(!reply_to(&mut source, request).succeeded);
    }
    let reply = reply_to(&mut source, Request::SaveSnapshot);
    let saved = fs::read_to_string(reply.text.strip_prefix("Saved ").unwrap()).unwrap();
    assert!(saved == text_of(&rig.collector.snapshot()));
}

#[test]
fn a_live_source_steps_back_while_collection_goes_on() {
    let (folder, path) = scratch();
    let mut rig = Rig::small(&path);
    rig.run(19);
    let (publisher, snapshots) = watch::channel(rig.collector.snapshot());
    let (requests, inbox) = mpsc::channel();
    let (collector, replies) = Replies::channel();
    let mut source =
        replay::with_history(Source { snapshots, requests, replies }, Some(&path), saving_in(folder.path()));
    assert_eq!(shown(&source, |snapshot| snapshot.timeline.is_some()).viewpoint, Viewpoint::Live);

    seek(&source, Seek::To(after(7)));
    shown(&source, |snapshot| snapshot.viewpoint == Viewpoint::Past);
    rig.run(20);
    publisher.send_replace(rig.collector.snapshot());
    let past = shown(&source, |snapshot| snapshot.timeline.as_ref().unwrap().end > after(30));
    assert_eq!((past.viewpoint, past.sweep_count), (Viewpoint::Past, 4));
    assert!(!reply_to(&mut source, reset()).succeeded);
    collector.send(Ok("first".into()));
    collector.send(Ok("second".into()));
    for text in ["first", "second"] {
        assert_eq!(eventually(|| source.replies.try_recv().ok()).unwrap().text.as_str(), text);
    }

    seek(&source, Seek::Live);
    source.requests.send(reset()).unwrap();
    shown(&source, |snapshot| snapshot.viewpoint == Viewpoint::Live && snapshot.sweep_count == 20);
    assert_eq!(eventually(|| inbox.try_recv().ok()), Some(reset()));
    assert!(inbox.try_recv().is_err());
    drop(publisher);
    wait_until("the source to close", || source.snapshots.has_changed().is_err());
}
