//! The Traffic pane by job: a row for each job that runs, with the sums of its hosts.

use std::sync::Arc;

use ratatui::text::Span;
use rustc_hash::FxHashMap;

use crate::{
    fabric::{
        Direction, ReadStatus, Text,
        hosts::Host,
        jobs::{JobList, JobRun, Listing},
        waiting::Wait,
    },
    health::{Finding, Viewpoint},
    ui::{
        cells,
        details::story,
        page::{Order, Page, RowKey},
        target::KeyTarget,
        theme::Tone,
        view::{
            View,
            rank::{self, Rank},
        },
        widgets::{Canvas, Column, Cursor, Table, text},
    },
    units,
};

const NO_SCHEDULER: &str = "There is no scheduler to ask: Slurm's squeue was not found, and jobs_command is not set.";

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Id,
    User,
    HostCount,
    Hosts,
    Data(Direction),
    Wait,
    Rising,
    Finding,
}

const SORTABLE: [Part; 8] = [
    Part::Id,
    Part::User,
    Part::HostCount,
    Part::Data(Direction::Transmit),
    Part::Data(Direction::Receive),
    Part::Wait,
    Part::Rising,
    Part::Finding,
];

impl Part {
    fn title(self) -> &'static str {
        match self {
            Self::Id => "Job",
            Self::User => "User",
            Self::HostCount => "Hosts",
            Self::Hosts => "",
            Self::Data(direction) => cells::Field::Data(direction).title(),
            Self::Wait => "Wait",
            Self::Rising => "Errors",
            Self::Finding => "Finding",
        }
    }
}

/// Of one host, or of all the hosts of a job. An amount is `None` where no port gave it.
#[derive(Clone, Copy, Default)]
struct Sums {
    data: [Option<f64>; 2],
    /// Of the port that waits most, at either end of the links.
    wait: Option<Wait>,
    rising: Option<f64>,
    /// The worst, by its place in [`Jobs::findings`].
    finding: Option<usize>,
    shares_a_host: bool,
    is_in_scope: bool,
    passes_filter: bool,
}

impl Sums {
    fn of_host(view: &View, host: &Host) -> Self {
        let snapshot = &view.unscoped;
        let mut sums = Self::default();
        for adapter in &host.adapters {
            sums.is_in_scope |= view.snapshot.scope.as_ref().is_none_or(|scope| scope.contains_node(adapter.node));
            sums.passes_filter |= view.filter.admits_node(adapter.node);
            for (port, _) in snapshot.topology.ports_of(adapter.node) {
                let rate = |end, direction| snapshot.readings[end].data_rate(direction).map(|rate| rate.0);
                let far = snapshot.topology[port].peer;
                let sent = rate(port, Direction::Transmit).or_else(|| rate(far?, Direction::Receive));
                let received = rate(port, Direction::Receive).or_else(|| rate(far?, Direction::Transmit));
                sums.add(&Self { data: [sent, received], ..Self::default() });
                for end in
                    snapshot.topology.link_ends(port).filter(|&end| snapshot.readings[end].status == ReadStatus::Ok)
                {
                    let rising = Some(view.rise_rate(end, view.watched()));
                    sums.add(&Self { wait: Wait::latest(snapshot, end), rising, ..Self::default() });
                }
            }
        }
        sums
    }

    fn add(&mut self, more: &Self) {
        let sum = |a: Option<f64>, b: Option<f64>| a.zip(b).map(|(a, b)| a + b).or(a).or(b);
        self.data = [sum(self.data[0], more.data[0]), sum(self.data[1], more.data[1])];
        self.rising = sum(self.rising, more.rising);
        if more.wait.map(|wait| wait.weight) > self.wait.map(|wait| wait.weight) {
            self.wait = more.wait;
        }
        self.finding = self.finding.into_iter().chain(more.finding).min();
        self.shares_a_host |= more.shares_a_host;
        self.is_in_scope |= more.is_in_scope;
        self.passes_filter |= more.passes_filter;
    }
}

pub struct Jobs {
    list: Arc<JobList>,
    /// Each job by its place in `list`.
    rows: Vec<(usize, Sums)>,
    /// Those that can hurt a job, the worst first and the muted last.
    findings: Vec<Finding>,
    order: Part,
    /// Of the ids and the users in the rows.
    widths: [usize; 2],
    has_shared_hosts: bool,
}

impl Jobs {
    pub fn new(view: &View) -> Self {
        let snapshot = &view.unscoped;
        let list = match &snapshot.jobs.listing {
            Listing::Known(list) => list.clone(),
            _ => Arc::default(),
        };
        let mut findings: Vec<_> =
            snapshot.findings.iter().filter(|finding| finding.can_hurt_a_job()).cloned().collect();
        findings.sort_by_key(|finding| finding.mute.is_some());
        let mut worst = FxHashMap::<&Text, usize>::default();
        for (place, finding) in findings.iter().enumerate() {
            for host in finding.places().flat_map(|end| snapshot.hosts_served_by(end)) {
                worst.entry(&host.name).or_insert(place);
            }
        }

        let runs = list.runs();
        let mut sums = vec![Sums { is_in_scope: view.snapshot.scope.is_none(), ..Sums::default() }; runs.len()];
        for host in snapshot.hosts.all() {
            let running = list.on_host(&host.name).iter().filter(|&&job| snapshot.has_running(&runs[job]));
            let count = running.clone().count();
            if count > 0 {
                let finding = worst.get(&host.name).copied();
                let of_host = Sums { finding, shares_a_host: count > 1, ..Sums::of_host(view, host) };
                for &job in running {
                    sums[job].add(&of_host);
                }
            }
        }
        let needle = view.query.filter().trim().to_lowercase();
        let is_named = |run: &JobRun| [&run.id, &run.user].iter().any(|word| word.to_lowercase().contains(&needle));
        let mut listed: Vec<_> = (0..runs.len()).collect();
        listed.retain(|&job| {
            snapshot.has_running(&runs[job])
                && sums[job].is_in_scope
                && (sums[job].passes_filter || is_named(&runs[job]))
        });

        let order = view.query.order(&SORTABLE, Part::Finding);
        let rows = sorted(listed, runs, &sums, order, view.query.choices().reversed);
        let widest =
            |word: fn(&JobRun) -> &Text| rows.iter().map(|&job| text::width(word(&runs[job]))).max().unwrap_or(0);
        Self {
            widths: [widest(|run| &run.id), widest(|run| &run.user)],
            has_shared_hosts: rows.iter().any(|&job| sums[job].shares_a_host),
            rows: rows.into_iter().map(|job| (job, sums[job])).collect(),
            list,
            findings,
            order,
        }
    }

    fn row(&self, row: usize) -> Option<(&JobRun, &Sums, Option<&Finding>)> {
        let (job, sums) = self.rows.get(row)?;
        Some((&self.list.runs()[*job], sums, sums.finding.map(|place| &self.findings[place])))
    }

    fn table(&self, view: &View, canvas: &Canvas) -> Table<Part> {
        let column = |part: Part| {
            let title = part.title();
            let column = match part {
                Part::Id => Column::name(part, title, 8, self.widths[0].min(40) + 1),
                Part::User => Column::name(part, title, 6, self.widths[1].min(12)),
                Part::HostCount => Column::number(part, title, 5),
                Part::Hosts => Column::words(part, title, 14, 40).priority(2),
                Part::Data(Direction::Transmit) => Column::number(part, title, cells::data_rate_width(view)),
                Part::Data(Direction::Receive) => Column::number(part, title, cells::data_rate_width(view)).priority(3),
                Part::Wait | Part::Rising => Column::number(part, title, 7).priority(1),
                Part::Finding => Column::words(part, &format!(" {title}"), 11, 70),
            };
            column.sorted(cells::sort_mark(view, part == self.order, matches!(part, Part::Id | Part::User)))
        };
        let mut parts = SORTABLE.to_vec();
        parts.insert(3, Part::Hosts);
        Table::new(canvas, parts.into_iter().map(column).collect())
    }

    fn cell(&self, view: &View, row: usize, part: Part, width: usize) -> Span<'static> {
        let Some((run, sums, finding)) = self.row(row) else { return Span::default() };
        match part {
            Part::Id => Span::raw(run.id.to_string()),
            Part::User => Span::raw(run.user.to_string()),
            Part::HostCount => {
                Span::raw(format!("{}{}", if sums.shares_a_host { "*" } else { "" }, run.hosts.names().len()))
            }
            Part::Hosts => view.theme.span(Tone::Faint, run.hosts.to_string()),
            Part::Data(direction) => cells::data_rate(view, sums.data[direction as usize]),
            Part::Wait => cells::known(view, sums.wait.map(Wait::brief)),
            Part::Rising => cells::rising(view, sums.rising, finding.map_or(Tone::Warning, story::tone)),
            Part::Finding => match finding {
                None => Span::default(),
                Some(muted) if muted.mute.is_some() => view.theme.span(Tone::Faint, format!(" muted {}", muted.kind)),
                Some(worst) if width < 30 => view.theme.span(story::tone(worst), format!(" {}", worst.kind)),
                Some(worst) => {
                    let subject = story::subject(view, worst, width);
                    view.theme.span(story::tone(worst), format!(" {}: {subject}", worst.kind))
                }
            },
        }
    }

    fn why_empty(view: &View) -> String {
        match &view.unscoped.jobs.listing {
            Listing::NoScheduler => NO_SCHEDULER.into(),
            Listing::Awaited => "Asking the scheduler.".into(),
            Listing::Failed(cause) => format!("The jobs are not known, since {cause}. It is asked again each minute."),
            _ if !view.filter.is_empty() => cells::why_no_counters(view),
            _ if view.snapshot.scope.is_some() => "No job runs on the hosts in this scope. n changes it.".into(),
            _ => "The scheduler shows no job that runs.".into(),
        }
    }
}

/// `jobs` are places in `runs` and `sums`, in the order of their ids.
fn sorted(mut jobs: Vec<usize>, runs: &[JobRun], sums: &[Sums], order: Part, reversed: bool) -> Vec<usize> {
    if order == Part::User {
        jobs.sort_by_key(|&job| &runs[job].user);
    }
    if matches!(order, Part::Id | Part::User) {
        return rank::by_name(jobs.into_iter(), reversed);
    }
    let rank = |job: usize| match (order, &sums[job]) {
        (Part::Data(direction), sums) => sums.data[direction as usize].map(Rank::of),
        (Part::Wait, sums) => sums.wait.map(|wait| Rank::of(wait.weight)),
        (Part::Rising, sums) => sums.rising.map(Rank::of),
        (Part::Finding, Sums { finding: Some(place), .. }) => Some(Rank::graded(1, 1.0 / (*place + 1) as f64)),
        // Jobs with no finding stand by their size, which stays the same from sweep to sweep.
        _ => Some(Rank::graded(0, runs[job].hosts.names().len() as f64)),
    };
    rank::by_rank(jobs.into_iter().map(|job| (job, rank(job))), reversed)
}

impl Page for Jobs {
    fn draw(&self, view: &View, cursor: &mut Cursor, canvas: &mut Canvas) {
        let is_known = matches!(view.unscoped.jobs.listing, Listing::Known(_));
        let mut notes = vec![view.query.filter_note()];
        if view.snapshot.viewpoint == Viewpoint::Past {
            notes.push("jobs that have ended since may be missing".into());
        }
        if self.has_shared_hosts {
            notes.push("* includes other jobs on its hosts".into());
        }
        canvas.caption(if is_known { units::plural(self.rows.len(), "job") } else { "Jobs".into() }, notes);
        let Some((run, _, finding)) = self.row(cursor.index) else {
            return canvas.paragraph(Tone::Plain, &Self::why_empty(view));
        };
        let mut foot =
            text::excerpt(view.theme, Span::raw(" "), &format!("Job {run} runs on {}", run.hosts), canvas.width(), 1);
        if let Some(finding) = finding {
            let lead = view
                .theme
                .span(story::tone(finding), format!(" {} {}  ", story::severity(view, finding), finding.kind));
            foot.extend(text::excerpt(view.theme, lead, &view.retimed(&finding.text), canvas.width(), 3));
        }
        if canvas.height() >= 10 {
            canvas.bottom(4).lines(foot);
        }
        let tone = finding.map_or(Tone::Plain, story::tone);
        self.table(view, canvas)
            .draw(canvas, cursor, self.rows.len(), tone, |row, part, width| self.cell(view, row, part, width));
    }

    fn rows(&self) -> Option<usize> {
        Some(self.rows.len())
    }

    fn key(&self, _: &View, row: usize) -> Option<RowKey> {
        Some(RowKey::Job(self.row(row)?.0.id.clone()))
    }

    fn target(&self, _: &View, row: usize) -> Option<KeyTarget> {
        let (run, _, finding) = self.row(row)?;
        Some(KeyTarget { job: Some(run.clone()), ..finding.map(KeyTarget::of_finding).unwrap_or_default() })
    }

    fn orders(&self) -> Vec<Order> {
        SORTABLE.map(|part| Order { name: part.title(), in_force: part == self.order, all_zero: false }).into()
    }

    fn shows_jobs(&self) -> bool {
        true
    }
}
