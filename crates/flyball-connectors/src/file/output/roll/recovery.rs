//! Deals with the unfinished files that a run has left when it was killed or has failed.

use flyball_engine::JobError;

use super::State;
use super::series::Counter;

impl State {
    /// Publishes or removes them all, and gives `counter` the next number and this run as its owner.
    pub(super) fn recover(&self, counter: &mut Counter) -> Result<(), JobError> {
        let rewinds = self.config.state.run().rewinds();
        let owner = if rewinds { self.config.state.seed() } else { 0 };
        let saved = self.config.marks.roll_number().filter(|_| rewinds);
        counter.next = match saved {
            Some(current) if counter.owner == owner => self.rewind_to(current)?,
            Some(current) => {
                let is_marked = self.is_marked(current);
                if is_marked && counter.next == 0 && !self.series.unfinished(current).exists() {
                    self.warn_of_removal();
                }
                self.publish_all(counter)?.max(current + u64::from(is_marked))
            }
            None => self.publish_all(counter)?,
        };
        if rewinds {
            self.config.marks.put_roll_number_now(counter.next).map_err(|error| self.fatal(error))?;
        }
        counter.owner = owner;
        counter.save().map_err(|error| self.fatal(error))
    }

    fn is_marked(&self, number: u64) -> bool {
        self.config.marks.get(&self.series.unfinished(number)).is_some()
    }

    /// Publishes what the checkpoint has, at which the file with the number `current` was being written, and removes the
    /// rest. Gives the next number.
    fn rewind_to(&self, current: u64) -> Result<u64, JobError> {
        let is_marked = self.is_marked(current);
        for number in self.series.unfinished_numbers().map_err(|error| self.fatal(error))? {
            if number == current && is_marked {
                self.complete(self.file(number))?;
            }
            let is_kept = number < current || (number == current && is_marked);
            let done = match is_kept {
                true => self.series.publish(number),
                false => std::fs::remove_file(self.series.unfinished(number)),
            };
            done.map_err(|error| self.fatal(error))?;
        }
        if is_marked {
            self.config.marks.remove(&self.series.unfinished(current));
        }
        Ok(current + u64::from(is_marked))
    }

    /// Their records may have been acknowledged, and would then not come again. Gives the next number.
    fn publish_all(&self, counter: &Counter) -> Result<u64, JobError> {
        let finished = self.series.finished_numbers().map_err(|error| self.fatal(error))?;
        let numbers = self.series.unfinished_numbers().map_err(|error| self.fatal(error))?;
        let highest = finished.last().max(numbers.last()).copied().unwrap_or(0);
        if counter.owner != 0 && !numbers.is_empty() {
            self.config.log.warn(format_args!(
                "{}: a run with another `--state` or `--id` has left files unfinished; they are finished now, and if that run goes on, it repeats their last records",
                self.series.path.display()
            ));
        }
        for number in numbers {
            let mut file = self.file(number);
            file.keep_content();
            self.complete(file)?;
            self.config.marks.remove(&self.series.unfinished(number));
            self.series.publish(number).map_err(|error| self.fatal(error))?;
        }
        Ok(counter.next.max(highest.saturating_add(1)))
    }

    pub(super) fn warn_of_removal(&self) {
        self.config.log.warn(format_args!(
            "{}: the hidden files beside it have been removed, with the records of the unfinished one; remove only finished files",
            self.series.path.display()
        ));
    }
}
